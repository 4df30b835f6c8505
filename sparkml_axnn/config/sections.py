"""The sections of a config, and the rules that need no data to check."""

from collections import Counter
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from sparkml_axnn.config.base import OneOrMore, Section, Value
from sparkml_axnn.config.decision import Decision
from sparkml_axnn.config.kinds import settings_of_kind
from sparkml_axnn.config.models import ModelSettings, XGBoostSettings
from sparkml_axnn.config.operations import Gates, Monitoring
from sparkml_axnn.config.tuning import Tuning
from sparkml_axnn.errors import listing

DRAWN_REFERENCES = ("cutoff", "population")
Names = OneOrMore[str]
Share = Annotated[float, Field(ge=0, lt=1)]


def _repeats(names: list[str]) -> list[str]:
    """Spark tells names apart without regard to case."""
    counts = Counter(name.lower() for name in names)
    return sorted({name for name in names if counts[name.lower()] > 1})


class Csv(Section):
    delimiter: str | None = Field(default=None, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str = "UTF-8"
    columns: Names = []  # of a file with no header
    title_rows: int | None = Field(default=None, ge=0, le=500)


class Data(Section):
    target: str
    path: str | None = None
    where: str | None = None
    csv: Csv = Csv()
    date_format: str | None = None
    id: Names = []
    bad: OneOrMore[Value] = []
    good: OneOrMore[Value] = []
    leave_out: OneOrMore[Value | None] = []
    task: Literal["binary", "regression"] = "binary"
    weight: str | None = None
    features: Annotated[Names, Field(min_length=1)] | None = None
    exclude: Names = []
    categorical: Names = []
    special_values: dict[str, OneOrMore[Value]] = {}
    protected: Names = []
    keep: Names = []

    @model_validator(mode="after")
    def _roles_agree(self) -> Self:
        if (self.bad or self.good) and self.task == "regression":
            raise ValueError(f"`{'bad' if self.bad else 'good'}` applies to binary tasks only.")
        if self.good and not self.bad:
            raise ValueError("`good` needs `bad` beside it.")
        if repeated := _repeats([*self.bad, *self.good, *filter(None, self.leave_out)]):
            raise ValueError(f"`bad`, `good` and `leave_out` list {listing(repeated)} more than once.")
        features = self.features or []
        if repeated := _repeats(features):
            raise ValueError(f"`features` lists {listing(repeated)} more than once.")
        for role, names in self.never_inputs.items():
            if clash := _repeats([*features, *{name.lower() for name in names}]):
                raise ValueError(f"{listing(clash)} cannot be under both `features` and `{role}`.")
        return self

    @property
    def never_inputs(self) -> dict[str, list[str]]:
        """By role. One part of an id of several columns, such as a month, can be an input."""
        ids = self.id if len(self.id) == 1 else []
        return {"target": [self.target], "protected": self.protected, "exclude": self.exclude, "id": ids}

    def specials(self, feature: str) -> list[str]:
        return list(dict.fromkeys(self.special_values.get(feature, []) + self.special_values.get("*", [])))


class Split(Section):
    """By hash; by a column that names each row's part; or by time, with a hash for validation if need be."""

    validation: Share = 0.15
    test: Share = 0.15
    by: Names = []
    seed: int = Field(default=0, ge=0, lt=2**63)
    column: str | None = None
    time: str | None = None
    validation_from: Value | None = None
    test_from: Value | None = None

    @property
    def hashes(self) -> bool:
        return not (self.column or self.validation_from) and bool(self.validation or (self.test and not self.time))

    @property
    def boundaries(self) -> list[Any]:
        """`validation_from` and `test_from` where given: all numbers or all dates."""
        given = [text for text in (self.validation_from, self.test_from) if text is not None]
        try:
            return [float(text) for text in given]
        except ValueError:
            pass
        try:
            return [date.fromisoformat(text) for text in given]
        except ValueError:
            raise ValueError(f"{listing(given)} must be all dates like 2017-01-31, or all numbers.") from None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.column:
            allowed = {"column"}
        elif self.time:
            allowed = {"time", "test_from"} | (
                {"validation_from"} if self.validation_from else {"validation", "by", "seed"}
            )
        else:
            allowed = {"validation", "test", "by", "seed"}
        if stray := sorted(self.model_fields_set - allowed):
            form = "`column`" if self.column else "`time`" if self.time else "hash"
            raise ValueError(f"{listing(stray)} cannot be used in this split by {form}.")
        boundaries = self.boundaries
        if self.time and not boundaries:
            raise ValueError("a split by `time` needs `validation_from` or `test_from`.")
        if len(boundaries) == 2 and boundaries[0] >= boundaries[1]:
            raise ValueError("`validation_from` must come before `test_from`.")
        if not self.time and self.validation + self.test >= 1:
            raise ValueError("`validation` and `test` leave no rows to train on.")
        return self


class Compute(Section):
    workers: Literal["auto"] | Annotated[int, Field(ge=1)] = "auto"
    device: Literal["cpu", "cuda"] = "cpu"
    allreduce: Literal["auto", "builtin", "horovod"] = "auto"


class Code(Section):
    features: Annotated[Names, Field(min_length=1)]
    text: str | None = None
    missing_text: str | None = None
    special_text: dict[Value, str] = {}
    inquiries: bool = False


class ReferenceFile(Section):
    file: str


class Reasons(Section):
    top: int = Field(default=4, ge=1, le=100)
    reference: Literal["cutoff", "population", "tree_path"] | ReferenceFile | None = None
    reference_rows: int = Field(default=1000, ge=1)
    codes: Annotated[dict[str, Code], Field(min_length=1)] | None = None

    @field_validator("reference", mode="before")
    @classmethod
    def _known_reference(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return ReferenceFile.model_validate(given)
        if given not in (*DRAWN_REFERENCES, "tree_path") and not isinstance(given, ReferenceFile):
            raise ValueError(f"must be cutoff, population, tree_path or {{file: PATH}}; got {given!r}.")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        codes = self.codes or {}
        if repeated := _repeats(list(codes)):
            raise ValueError(f"the codes {listing(repeated)} differ only in letter case.")
        if repeated := _repeats([feature for code in codes.values() for feature in code.features]):
            raise ValueError(f"`codes` must hold each feature exactly once, but repeats {listing(repeated)}.")
        if "reference_rows" in self.model_fields_set and self.reference not in (None, *DRAWN_REFERENCES):
            raise ValueError("`reference_rows` applies only to the `cutoff` and `population` references.")
        return self


class Import(Section):
    predicts: Literal["bad", "good"] | None = None
    one_hot: dict[str, Names] = {}
    categories: dict[str, list[Value]] = {}
    missing: float | None = None
    margin_offset: float = 0
    rounds: int | None = Field(default=None, ge=1)
    check_column: str | None = None
    check_tolerance: float = Field(default=1e-5, gt=0)


class Config(Section):
    data: Data
    split: Split = Split()
    model: Annotated[SerializeAsAny[ModelSettings], BeforeValidator(settings_of_kind)] = XGBoostSettings()
    compute: Compute = Compute()
    decision: Decision = Decision()
    reasons: Reasons = Reasons()
    gates: Gates = Gates()
    monitoring: Monitoring = Monitoring()
    import_: Import = Field(default=Import(), alias="import")
    tuning: Tuning = Tuning()
    seed: int = Field(default=0, ge=0, lt=2**31)

    @property
    def reference(self) -> str | ReferenceFile:
        return self.reasons.reference or ("cutoff" if self.decision.decides else "population")

    @property
    def draws_reference(self) -> bool:
        return self.reference in DRAWN_REFERENCES

    @property
    def risk_sign(self) -> int:
        """+1 where risk, as `monotone` means it, rises with the margin."""
        return 1 if self.data.task == "binary" else self.decision.sign

    @property
    def passed_through(self) -> list[str]:
        return list(dict.fromkeys(self.data.id + self.data.keep))

    def code_columns(self, inputs: list[str]) -> list[str]:
        """The columns whose digits are names, not amounts."""
        return [name for name in self.passed_through if name not in inputs] + self.data.categorical

    def settled(self, **data: Any) -> "Config":
        """With what training found out written into the `data` section, so that it is saved."""
        given = self.given()
        return Config.model_validate(given | {"data": given["data"] | data})

    def with_data(self, **changes: Any) -> "Config":
        """For one step's own use: the changes are not validated."""
        return self.model_copy(update={"data": self.data.model_copy(update=changes)})

    def untuned(self) -> "Config":
        """Without the section that only `tune` reads. The column that it groups folds by is still no input."""
        given, data = {name: own for name, own in self.given().items() if name != "tuning"}, self.data
        if not data.features and (grouping := [name for name in self.tuning.by if name not in data.id + data.exclude]):
            given["data"]["exclude"] = data.exclude + grouping
        return Config.model_validate(given)

    def given(self) -> dict[str, Any]:
        """The settings that the user wrote, as plain data."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        binary, cutoff = self.data.task == "binary", self.decision.cutoff
        if binary and cutoff is not None and not 0 < cutoff < 1:
            raise ValueError(
                f"decision.cutoff is a probability, so it must lie between 0 and 1; got {cutoff:g}. "
                "For points, use decision.cutoff_points."
            )
        if self.decision.points and not binary:
            raise ValueError("decision.points is a scale of odds, so it is for binary tasks only.")
        if self.reference == "cutoff" and not self.decision.decides:
            raise ValueError("the `cutoff` reference needs decision.cutoff or decision.adverse_rate.")
        self.model.check(task=self.data.task, device=self.compute.device)
        if self.tuning.by and self.split.hashes:
            raise ValueError(
                "this split is by hash, so name the borrower as split.by, which keeps the test rows apart too."
            )
        if self.tuning.model_fields_set:
            self.tuning.check(self.model, self.data.task)
        if self.compute.allreduce == "horovod" and not self.model.is_network:
            raise ValueError(f"compute.allreduce horovod is for networks, not for {self.model.kind}.")
        if self.reasons.reference_rows > self.model.max_reference_rows:
            raise ValueError(f"{self.model.kind} takes at most {self.model.max_reference_rows:,} reference_rows.")
        if self.reference == "tree_path" and not self.model.is_trees:
            raise ValueError("the `tree_path` reference is for trees only.")
        return self
