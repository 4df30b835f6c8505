"""Grow CART trees and forests from histograms that add up exactly across workers."""
