"""`estimax families`: what can be fitted."""


def families() -> None:
    """List the families, their parameters and their conjugate priors."""
    from estimax.distributions.registry import DISTRIBUTIONS, FAMILIES
    from estimax.inference.conjugate import PAIRS
    from estimax.models.regression.model import REGRESSIONS
    from estimax.report.digest import TextTable
    from estimax.report.terminal import print_table, rich_table

    rows = []
    for name, family in FAMILIES.items():
        priors = []
        for pair in (pair for pair in PAIRS if pair.family is family):
            held = [key for key in family.parameter_supports() if key not in pair.free]
            priors.append(pair.prior.family_name() + "".join(f" ({key} fixed)" for key in held))
        first, *others = priors or [""]
        rows.append([name, ", ".join(family.parameter_supports()), first])
        rows += [["", "", prior] for prior in others]
    rows += [[name, ", ".join(model.supports), ""] for name, model in REGRESSIONS.items()]
    signatures = [
        f"{name}({', '.join(family.parameter_supports())})"
        for name, family in DISTRIBUTIONS.items()
        if name not in FAMILIES
    ]
    note = f"Any continuous family can be a prior. These are not fitted: {', '.join(signatures)}."
    header = ["Family", "Parameters", "Conjugate priors"]
    print_table(rich_table(TextTable(header, list(rows), len(header), note)))
