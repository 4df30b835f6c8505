"""What a fitted model does over a portfolio, and for one loan. One statistic to a module."""
