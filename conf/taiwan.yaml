# Default of credit card clients (Yeh and Lien 2009, UCI Machine Learning Repository, CC BY 4.0).
# The file is not part of this project: point `path`, or --data, at your copy.
data:
  path: ../shared/data/taiwan_credit_cards.csv
  id: ID
  target: default_payment_next_month
  protected: [SEX, MARRIAGE, AGE]
  categorical: [EDUCATION]

split: {validation: 0.15, test: 0.15}

model:
  kind: xgboost

decision:
  adverse_rate: 0.2

reasons:
  codes:
    R01: {features: [PAY_0], text: Repayment status in the latest month}
    R02: {features: [PAY_2, PAY_3, PAY_4, PAY_5, PAY_6], text: Repayment status in earlier months}
    R03: {features: [LIMIT_BAL], text: Credit limit}
    R04: {features: [BILL_AMT1, BILL_AMT2, BILL_AMT3, BILL_AMT4, BILL_AMT5, BILL_AMT6], text: Statement balances}
    R05: {features: [PAY_AMT1, PAY_AMT2, PAY_AMT3, PAY_AMT4, PAY_AMT5, PAY_AMT6], text: Amounts repaid}
    R06: {features: [EDUCATION], text: Education}
