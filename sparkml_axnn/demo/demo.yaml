# The synthetic auto-loan book that `sparkml-axnn demo` makes.
data:
  path: demo-output/loans
  id: loan_id
  target: charged_off
  protected: [sex, age]
  keep: [state]
  special_values: {months_since_delq: [-7, -8]}

split: {time: snapshot_date, validation_from: 2017-07-01, test_from: 2018-04-01}

model:
  kind: xgboost
  monotone:
    fico: decreasing
    customer_score: decreasing
    income: decreasing
    months_since_delq: decreasing
    utilization: increasing
    inq_6m: increasing
    inq_12m: increasing
    payment_to_income: increasing

decision:
  adverse_rate: 0.15
  points: {base_score: 600, base_odds: 50, pdo: 20}
  no_score:
    - {column: fico, values: [-9, null], code: N01, text: No credit file}

monitoring:
  ignore: [calendar_month]  # One night's loans all share it.

reasons:
  top: 4
  codes:
    R01: {features: [fico], text: Credit bureau score}
    R02: {features: [customer_score], text: History with us}
    R03: {features: [delinquency], text: Payments past due on this loan}
    R04: {features: [utilization], text: Use of revolving credit}
    R05: {features: [inq_6m, inq_12m], text: Number of recent inquiries, inquiries: true}
    R06:
      features: [months_since_delq]
      text: Time since last delinquency
      special_text: {-7: No delinquency on file, -8: No usable payment history}
    R07: {features: [income], text: Income, missing_text: Income not provided}
    R08: {features: [payment_to_income, loan_amount], text: Size of the loan and its payment}
    R09: {features: [current_ltv, original_ltv], text: Loan balance relative to the vehicle's value}
    R10: {features: [months_on_book, remaining_term], text: Age and remaining term of the loan}
    R11: {features: [dealer_type, vehicle_type], text: Type of vehicle and dealer}
    R12: {features: [unemployment_change, house_price_change], text: Economic conditions}
    R13: {features: [months_after_snapshot, calendar_month], text: Period of the forecast}
    R14: {features: [policy_change], text: Lending policy when the loan was made}
