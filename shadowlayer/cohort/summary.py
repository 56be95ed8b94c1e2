"""What the cohort's page says of the whole study.

Each statistic takes only a subject's first visit that has a density, so that nobody counts twice.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median

import numpy as np

from shadowlayer.cohort.agreement import Estimate, intraclass_correlation, limits_of_agreement, rank_correlation
from shadowlayer.cohort.own_columns import shared
from shadowlayer.cohort.pooling import Subject, Visit, grouped, view_name
from shadowlayer.report import cohort_charts
from shadowlayer.report.cohort_charts import Chart

_GRADE_HEADER = re.compile(r"grade|bi.?rads|(?<![a-z])acr(?![a-z])|categor|composition")
_OF_DENSITY = re.compile(r"dens|mammo|acr|composition")
_ORDERED_GRADE = re.compile(r"[a-z]|i{1,3}|iv|\d([.,]0)?", re.IGNORECASE)
_MOST_GRADES = 8
_MOST_COMPARED_VIEWS = 3


@dataclass(frozen=True)
class Distribution:
    """Of density.

    Attributes:
        counted: `"subjects"`, or `"scans"` where no subject is known.
        count: How many have a density.
        quartiles: The three, in percent.
        chart: The histogram.
    """

    counted: str
    count: int
    quartiles: list[float]
    chart: Chart


@dataclass(frozen=True)
class Comparison:
    """Of two views, or of the two sides.

    Attributes:
        first: Its name.
        second: Likewise.
        limits: The mean difference and the limits of agreement.
        icc: Of the same pairs.
        chart: The Bland-Altman plot.
    """

    first: str
    second: str
    limits: Estimate
    icc: Estimate | None
    chart: Chart


@dataclass(frozen=True)
class Grading:
    """Density against a column of the user's table.

    Attributes:
        column: Its header.
        grades: Each grade, with its count of subjects and their median density in percent.
        spearman: The rank correlation. None unless the grades are letters or numerals, whose order is plain.
        chart: The densities of each grade.
    """

    column: str
    grades: list[tuple[str, int, float]]
    spearman: float | None
    chart: Chart


@dataclass(frozen=True)
class StudySummary:
    """The statistics of a cohort. One that has too few subjects is None, or is missing from its list.

    Attributes:
        distribution: Of density.
        view_icc: Between all the pooled views of a breast.
        comparisons: Of the sides, and of each two of the commonest views.
        grading: Against the user's grade.
        totals: How many `breasts`, `visits` and `subjects` have a density, over all visits.
    """

    distribution: Distribution | None
    view_icc: Estimate | None
    comparisons: list[Comparison]
    grading: Grading | None
    totals: dict[str, int]

    @classmethod
    def of(cls, subjects: Sequence[Subject]) -> "StudySummary":
        """Sum a cohort up.

        Args:
            subjects: All of it.

        Returns:
            The statistics.
        """
        known = [subject for subject in subjects if subject.is_known]
        measured = [visits for subject in known if (visits := [visit for visit in subject.visits if visit.pooled])]
        firsts = [visits[0] for visits in measured]
        views = [[row.density for row in breast.used] for visit in firsts for breast in visit.breasts if breast.side]
        densities = [visit.pooled.density for visit in firsts if visit.pooled]
        of_scans = [row.density for subject in subjects for row in subject.rows if not row.left_out_as]
        return cls(
            distribution=_distribution(densities, "subjects") or _distribution(of_scans, "scans"),
            view_icc=intraclass_correlation(views),
            comparisons=list(_comparisons(firsts)),
            grading=_grading(firsts),
            totals={
                "breasts": sum(bool(side) for visits in measured for visit in visits for side in visit.sides),
                "visits": sum(map(len, measured)),
                "subjects": len(measured),
            },
        )


def _distribution(densities: list[float], counted: str) -> Distribution | None:
    if not densities:
        return None
    quartiles = np.percentile(densities, [25, 50, 75]).tolist()
    return Distribution(counted, len(densities), quartiles, cohort_charts.histogram(densities, counted))


def _comparisons(visits: Sequence[Visit]) -> Iterator[Comparison]:
    sides = [{str(side).capitalize(): pooled.density for side, pooled in visit.sides.items()} for visit in visits]
    views = [
        {view_name(same[0]): fmean(row.density for row in same) for same in grouped(breast.used, view_name)}
        for visit in visits
        for breast in visit.breasts
        if breast.side
    ]
    commonest = Counter(name for each in views for name in each if name).most_common(_MOST_COMPARED_VIEWS)
    view_pairs = combinations(sorted(name for name, _ in commonest), 2)
    for (first, second), targets in [(("Left", "Right"), sides), *((names, views) for names in view_pairs)]:
        pairs = [(each[first], each[second]) for each in targets if first in each and second in each]
        if limits := limits_of_agreement(pairs):
            chart = cohort_charts.bland_altman(pairs, limits.value, (limits.low, limits.high))
            yield Comparison(first, second, limits, intraclass_correlation(pairs), chart)


def _grading(visits: Sequence[Visit]) -> Grading | None:
    """A table may also grade lesions, so a header that speaks of density comes first."""
    graded = [(shared(row.own for row in visit.rows), visit.pooled.density) for visit in visits if visit.pooled]
    headers = dict.fromkeys(header for cells, _ in graded for header in cells if _GRADE_HEADER.search(header))
    for header in sorted(headers, key=lambda header: not _OF_DENSITY.search(header)):
        by_grade = defaultdict(list)
        for cells, density in graded:
            if header in cells:
                by_grade[cells[header].upper() if len(cells[header]) < 4 else cells[header]].append(density)
        if not 1 < len(by_grade) <= _MOST_GRADES:
            continue
        ordered = dict(sorted(by_grade.items()))
        ranked = [(rank, density) for rank, densities in enumerate(ordered.values()) for density in densities]
        spearman = rank_correlation(ranked) if all(map(_ORDERED_GRADE.fullmatch, ordered)) else None
        grades = [(grade, len(densities), median(densities)) for grade, densities in ordered.items()]
        return Grading(header, grades, spearman, cohort_charts.by_grade(ordered))
    return None
