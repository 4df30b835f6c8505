# An extract of US HMDA applications (CFPB and FFIEC). The model is of denials, not of defaults.
# The file is not part of this project: point `path`, or --data, at your copy.
data:
  path: ../shared/data/hmda_applications.csv
  target: action_taken
  bad: 0
  # interest_rate is known only once a loan is made, so it is left out.
  features: [loan_amount, property_value, income, applicant_credit_score_type, ffiec_msa_md_median_family_income, tract_to_msa_income_percentage]
  categorical: [applicant_credit_score_type]
  special_values: {property_value: Exempt}
  protected: [derived_ethnicity, derived_race, derived_sex, applicant_age, tract_minority_population_percent]

decision:
  adverse_rate: 0.3
