"""The rows of docs/from-r.md: each as R code and as ours, which give some numbers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import mitables as mt


class Row(NamedTuple):
    package: str
    r: str
    ours: Callable
    tolerance: float = 1e-6  # relative; looser only where R iterates loosely or simulates
    differs: bool = False  # as the page says that it does


def _frames():
    rng = np.random.default_rng(0)
    frames = {name: mt.datasets.load(name) for name in mt.datasets.catalog()["name"][:-1]}
    x, group = rng.normal(size=600), rng.integers(0, 3, 600)
    shared = np.repeat(rng.normal(0, 0.5, 30), 20)
    latent = x + 0.4 * group + shared + rng.logistic(size=600)
    frames["people"] = pd.DataFrame(
        {
            "x": x,
            "a": pd.Categorical.from_codes(group, ["p", "q", "r"]),
            "b": pd.Categorical.from_codes((x + rng.normal(size=600) > 0) * 1, ["u", "v"]),
            "gappy": pd.Categorical.from_codes(rng.integers(-1, 2, 600), ["u", "v"]),
            "y": (latent > 0.5) * 1,
            "grade": pd.Categorical.from_codes(np.digitize(latent, [0, 1.5]), list("lmh"), True),
            "w": rng.uniform(1, 5, 600),
            "psu": np.arange(600) // 20,
            "h": np.arange(600) // 200,
            "set": np.arange(600) // 4,
        }
    )
    frames["rates"] = frames["mental"].assign(time=rng.uniform(1, 3, 24))
    frames["gapped"] = frames["haireye"].iloc[1:]
    frames["doses"] = pd.DataFrame({"dose": [1, 2, 4, 8], "dead": [2, 5, 9, 15], "alive": 9})
    frames["small"] = pd.DataFrame({"a": list("ppqq"), "b": list("uvuv"), "Freq": [7, 2, 3, 9]})
    frames["split"] = frames["small"].assign(Freq=[7, 0, 3, 9])
    frames["voters"] = frames["anes96"][["TVnews", "selfLR", "PID", "educ", "vote"]].astype(int)
    frames["voters"] = frames["voters"].astype("category")
    del frames["fair"]
    return frames


FRAMES = _frames()
ucb, hair, titanic = FRAMES["ucb"], FRAMES["haireye"], FRAMES["titanic"]
people, housing, small = FRAMES["people"], FRAMES["housing"], FRAMES["small"]
voters, vision, mental = FRAMES["voters"], FRAMES["vision"], FRAMES["mental"]

# Each is evaluated only if a row uses it.
R_SETUP = """
delayedAssign("U", xtabs(Freq ~ ., ucb))
delayedAssign("H", xtabs(Freq ~ ., haireye))
delayedAssign("HE", margin.table(H, 1:2))
delayedAssign("V", xtabs(Freq ~ ., vision))
delayedAssign("S", xtabs(Freq ~ ., small))
delayedAssign("pois", glm(Freq ~ Hair * Eye + Sex, poisson, haireye, epsilon = 1e-12))
delayedAssign("fit", glm(y ~ a * b + x, binomial, people, epsilon = 1e-15))
delayedAssign("grouped", glm(cbind(dead, alive) ~ dose, binomial, doses))
delayedAssign("s", svydesign(~psu, strata = ~h, weights = ~w, data = people, nest = TRUE))
delayedAssign("sfit", svyglm(y ~ a + x, s, family = quasibinomial, epsilon = 1e-12))
delayedAssign("hcases", haireye[rep(1:32, haireye$Freq), 1:3])
flat <- function(x) aperm(x)  # the last variable fastest
with_errors <- function(m) c(coef(m), sqrt(diag(vcov(m)))[seq_along(coef(m))])
"""
U, H = mt.xtabs("Freq ~ .", ucb), mt.xtabs("Freq ~ .", hair)
HE = H.margin("Hair", "Eye")
pois = mt.loglin("Freq ~ Hair * Eye + Sex", hair)
fit = mt.logit("y ~ a * b + x", people)
grouped = mt.logit("cbind(dead, alive) ~ dose", FRAMES["doses"])
two = mt.two_step_test("Admit ~ Gender | Dept", U)
s = mt.Survey(weights="w", cluster="psu", strata="h")
sfit = mt.logit("y ~ a + x", people, survey=s)
LIMITS = ["conf_low", "conf_high"]


def with_errors(model):
    return [*np.ravel(model.params.T), *np.ravel(model.bse.T)]


def measure(formula, data, term, columns="estimate"):
    return mt.association(formula, data).tidy().query("term == @term").iloc[0][columns]


def tested(formula, data, term, column):
    return mt.association(formula, data).tests.set_index("term").loc[term, column]


def of(result, *names):
    return [getattr(result, name) for name in names]


def by_cell(figures):
    """In the order of the frame's rows."""
    return figures.loc[pd.MultiIndex.from_frame(hair[["Hair", "Eye", "Sex"]])]


def places(names, frame):
    return [frame.columns.get_loc(name) + 1 for name in names]


TABLES = [
    Row("stats", "flat(xtabs(Freq ~ Hair + Eye, haireye))", HE.to_numpy),
    Row("stats", "flat(table(people$a, people$b))", mt.xtabs("~ a + b", people).to_numpy),
    Row(
        "stats",
        "flat(xtabs(~ a + gappy, people, addNA = TRUE))",
        mt.xtabs("~ a + gappy", people, na="level").to_numpy,
    ),
    Row(
        "stats",
        "t(ftable(U))",
        lambda: [int(w) for w in str(U).split("Data")[0].split() if w.isdigit()],
    ),
    Row("stats", 'flat(margin.table(H, c("Sex", "Eye")))', H.margin("Sex", "Eye").to_numpy),
    Row("stats", 'flat(prop.table(H, "Eye"))', H.proportions("Eye").to_numpy),
    Row("stats", 'flat(U[, , "B"])', U.slice(Dept="B").to_numpy),
    Row("stats", "as.data.frame(H)$Freq", lambda: H.to_frame().Freq, differs=True),
    Row("stats", "as.data.frame(H)$Freq", lambda: H.to_frame().sort_values(H.names[::-1]).Freq),
    Row("vcd", "flat(coef(loddsratio(HE, log = FALSE)) |> matrix(3))", lambda: _ratios(HE)),
    Row("vcd", "coef(loddsratio(U, log = FALSE))", lambda: _ratios(U)),
    Row("vcd", "sqrt(diag(vcov(loddsratio(U))))", lambda: _ratios(U, "std_error")),
    Row("vcd", "t(confint(loddsratio(U, log = FALSE)))", lambda: _ratios(U, LIMITS), differs=True),
    Row(
        "vcd",
        "coef(loddsratio(xtabs(Freq ~ ., split), log = FALSE))",
        lambda: _ratios(mt.xtabs("Freq ~ .", FRAMES["split"])),
        differs=True,
    ),
    Row(
        "infotheo",
        "with(hcases, condinformation(Hair, Eye, Sex))",
        lambda: H.mi("Hair", "Eye", given="Sex"),
    ),
]


def _ratios(table, columns="odds_ratio"):
    return table.odds_ratios(*table.names[:2]).tidy()[columns]


TESTS = [
    Row(
        "vcd",
        "assocstats(HE)$chisq_tests[1, 1:2]",
        lambda: of(mt.mi_test("Hair ~ Eye", H, method="chi2"), "deviance", "df"),
    ),
    Row("vcd", "assocstats(HE)$cramer", lambda: measure("Hair ~ Eye", H, "cramers_v")),
    Row(
        "vcd",
        'sapply(assocstats(H), `[[`, "cramer")',
        lambda: mt.association("Hair ~ Eye | Sex", H).tidy().query("term == 'cramers_v'").estimate,
    ),
    Row(
        "vcd",
        "unlist(Kappa(V)[1:2])",
        lambda: [
            measure("right ~ left", vision, term, ["estimate", "std_error"])
            for term in ("kappa", "weighted_kappa")
        ],
    ),
    Row(
        "vcd",
        "confint(Kappa(V))[1, ]",
        lambda: measure("right ~ left", vision, "kappa", LIMITS),
        differs=True,
    ),
    Row(
        "bnlearn",
        'ci.test("Hair", "Eye", "Sex", hcases, test = "mi-adf")[c("statistic", "parameter")]',
        lambda: of(mt.mi_test("Hair ~ Eye | Sex", hair, method="chi2"), "deviance", "df"),
    ),
    Row(
        "bnlearn",
        'ci.test("educ", "TVnews", "PID", voters, test = "mi-adf")$p.value',
        lambda: mt.mi_test("educ ~ TVnews | PID", voters, method="chi2").pvalue,
        differs=True,
    ),
    Row(
        "bnlearn",
        'ci.test("educ", "TVnews", "PID", voters, test = "mi")$statistic',
        lambda: mt.mi_test("educ ~ TVnews | PID", voters, method="chi2").deviance,
    ),
    Row(
        "bnlearn",
        'ci.test("vote", "TVnews", "PID", voters, test = "mi-adf")[c("parameter", "p.value")]',
        lambda: of(mt.mi_test("vote ~ TVnews | PID", voters, method="chi2"), "df", "pvalue"),
    ),
    Row(
        "bnlearn",
        'ci.test("Sex", "Eye", "Hair", hcases, test = "mc-mi", B = 1e5)$p.value',
        lambda: mt.mi_test("Sex ~ Eye | Hair", H, method="permutation", permutations=10**5).pvalue,
        tolerance=0.02,
    ),
    Row(
        "stats",
        'mantelhaen.test(U, correct = FALSE)[c("statistic", "p.value", "estimate", "conf.int")]',
        lambda: [
            *of(two.cmh, "statistic", "pvalue"),
            *of(two.mantel_haenszel, "estimate", *LIMITS),
        ],
    ),
    Row(
        "stats",
        "mantelhaen.test(H)$statistic",
        lambda: mt.two_step_test("Hair ~ Eye | Sex", H).cmh.statistic,
    ),
    Row(
        "stats",
        "mantelhaen.test(U, exact = TRUE)$p.value",
        lambda: tested("Admit ~ Gender | Dept", U, "fisher", "pvalue"),
    ),
    Row(
        "stats",
        "mantelhaen.test(U, exact = TRUE)$estimate",
        lambda: measure("Admit ~ Gender | Dept", U, "odds_ratio"),
        differs=True,
    ),
    Row("vcd", "woolf_test(U)$statistic", lambda: two.interaction.deviance, differs=True),
    Row("stats", "fisher.test(S)$p.value", lambda: tested("a ~ b", small, "fisher", "pvalue")),
    Row(
        "stats",
        "fisher.test(H[, , 1][, 3:4])$p.value",
        lambda: tested(
            "Hair ~ Eye", H.slice(Sex="Male", Eye=["Hazel", "Green"]), "fisher", "pvalue"
        ),
    ),
    Row(
        "stats",
        "fisher.test(S)$estimate",
        lambda: measure("a ~ b", small, "odds_ratio"),
        differs=True,
    ),
    Row(
        "stats",
        "chisq.test(S, correct = FALSE)$statistic",
        lambda: tested("a ~ b", small, "pearson", "statistic"),
    ),
    Row(
        "stats",
        "chisq.test(S, correct = FALSE)$p.value",
        lambda: tested("a ~ b", small, "pearson", "pvalue"),
        differs=True,
    ),
    Row(
        "stats",
        'mcnemar.test(V)[c("statistic", "p.value")]',
        lambda: tested("right ~ left", vision, "symmetry", ["statistic", "pvalue"]),
    ),
]

FIT = ("deviance", "df")
CREW = [{"Class": "Crew", "Age": "Child"}]
LOGLINEAR = [
    Row("MASS", 'loglm(~ Hair * Eye + Sex, H)[c("lrt", "df")]', lambda: of(pois, *FIT)),
    Row(
        "MASS",
        'loglm(~ Hair + Eye, H)[c("lrt", "df")]',
        lambda: of(mt.loglin("~ Hair + Eye", H), *FIT),
        differs=True,
    ),
    Row(
        "MASS",
        'loglm(~ Hair + Eye, H)[c("lrt", "df")]',
        lambda: of(mt.loglin("~ Hair + Eye + Sex", H).update("~ . - Sex"), *FIT),
    ),
    Row(
        "MASS",
        "{T <- xtabs(Freq ~ ., titanic); z <- T * 0 + 1; z[4, , 1, ] <- 0; "
        "loglm(~ Class + Sex + Age + Survived, T, start = z, eps = 1e-9, iter = 99)$lrt}",
        lambda: mt.loglin("~ .", titanic, structural_zeros=CREW).deviance,
    ),
    Row(
        "MASS",
        "{T <- xtabs(Freq ~ ., titanic); z <- T * 0 + 1; z[4, , 1, ] <- 0; "
        "loglm(~ Class + Sex + Age + Survived, T, start = z)$df}",
        lambda: mt.loglin("~ .", titanic, structural_zeros=CREW).df,
    ),
    Row(
        "stats",
        "glm(Freq ~ .^2, poisson, titanic)$df.residual",
        lambda: mt.loglin("Freq ~ .^2", titanic).df_nominal,
    ),
    Row(
        "stats",
        "glm(Freq ~ ., poisson, gapped)$deviance",
        lambda: mt.loglin("Freq ~ .", FRAMES["gapped"]).deviance,
        differs=True,
    ),
    Row(
        "stats",
        "glm(Freq ~ ., poisson, gapped)$deviance",
        lambda: (
            mt.loglin(
                "Freq ~ .", FRAMES["gapped"], structural_zeros=[hair.iloc[0, :3].to_dict()]
            ).deviance
        ),
    ),
    Row(
        "stats",
        "{rates[1:2] <- lapply(rates[1:2], factor, ordered = FALSE); "
        "with_errors(glm(Freq ~ ses + mental + offset(log(time)), poisson, rates, "
        "epsilon = 1e-12))}",
        lambda: with_errors(mt.loglin("Freq ~ ses + mental + offset(log(time))", FRAMES["rates"])),
    ),
    Row(
        "stats",
        "glm(dead ~ dose, poisson, doses)$deviance",
        lambda: mt.loglin("dead ~ score(dose)", FRAMES["doses"]).deviance,
    ),
    Row("stats", "with_errors(pois)", lambda: with_errors(pois)),
    Row("stats", "vcov(pois)", pois.cov_params),
    Row("stats", "fitted(pois)", lambda: by_cell(pois.fitted)),
    Row("stats", "residuals(pois)", lambda: by_cell(pois.residuals())),
    Row(
        "stats",
        'rstandard(pois, type = "pearson")',
        lambda: by_cell(pois.residuals("standardized")),
    ),
    Row("stats", "hatvalues(pois)", lambda: by_cell(pois.leverage)),
    Row("stats", "cooks.distance(pois)", lambda: by_cell(pois.cooks_distance)),
    Row("stats", "AIC(pois)", lambda: pois.aic),
    Row("stats", "BIC(pois)", lambda: pois.bic, differs=True),
    Row("stats", "AIC(pois, k = log(sum(haireye$Freq)))", lambda: pois.bic),
    Row(
        "stats",
        "anova(update(pois, . ~ . - Hair:Eye), pois)[2, 4:3]",
        lambda: mt.anova(pois.update(". ~ . - Hair:Eye"), pois).iloc[1][list(FIT)],
    ),
    Row("stats", "drop1(pois)$AIC[-1]", lambda: pois.drop1().aic),
    Row("stats", "add1(pois, ~ .^2)$AIC[-1]", lambda: pois.add1("~ .^2").aic),
    Row("stats", "step(pois, trace = 0)$deviance", lambda: _stepped().deviance, differs=True),
    Row("stats", "step(pois, trace = 0)$deviance", lambda: _stepped(lower="~ 1").deviance),
    Row("broom", "augment(pois)$.hat", lambda: by_cell(pois.cells().leverage)),
]


def _stepped(**bounds):
    return pois.step(direction="backward", **bounds)


EMMEANS = 'summary(contrast(emmeans(fit, ~ a | b), "trt.vs.ctrl", adjust = "none"))'
UNORDERED = "housing[2:4] <- lapply(housing[2:4], factor, ordered = FALSE)"
POLR = "polr(Sat ~ Infl + Type + Cont, housing, Freq, Hess = TRUE, control = list(reltol = 1e-14)"
ORDINAL = mt.ologit("Sat ~ Infl + Type + Cont", housing)
REGRESSIONS = [
    Row("stats", "with_errors(fit)", lambda: with_errors(fit)),
    Row("stats", "c(AIC(fit), BIC(fit), deviance(fit))", lambda: of(fit, "aic", "bic", "deviance")),
    Row("stats", "residuals(fit)", fit.residuals),
    Row("stats", "cooks.distance(fit)", lambda: fit.cooks_distance),
    Row("stats", "drop1(fit)$AIC[-1]", lambda: fit.drop1().aic),
    Row("stats", "step(fit, trace = 0)$aic", lambda: fit.step(direction="backward").aic),
    Row("stats", "with_errors(grouped)", lambda: with_errors(grouped), tolerance=1e-5),
    Row("stats", "AIC(grouped)", lambda: grouped.aic, differs=True),
    Row("stats", "deviance(grouped)", lambda: grouped.grouped_deviance),
    Row("stats", "t(confint.default(fit))", lambda: fit.tidy()[LIMITS]),
    Row("stats", "t(confint(fit))", lambda: fit.tidy(profile=True)[LIMITS], tolerance=1e-3),
    Row("stats", "exp(coef(fit))[-1]", lambda: fit.odds_ratios().odds_ratio),
    Row("stats", 'predict(fit, people[1:5, ], "response")', lambda: fit.predict(people[:5])[1]),
    Row(
        "stats",
        'predict(fit, people[1:5, ], "response", se.fit = TRUE)$se.fit',
        lambda: fit.predict(people[:5], level=0.95).std_error,
    ),
    Row(
        "splines",
        "coef(glm(y ~ ns(x, df = 3) + poly(w, 2) + cut(psu, 3), binomial, people, "
        "epsilon = 1e-12))",
        lambda: mt.logit("y ~ ns(x, df = 3) + poly(w, 2) + cut(psu, 3)", people).params,
    ),
    Row(
        "nnet",
        "{m <- multinom(a ~ b * x, people, reltol = 1e-14, trace = FALSE); "
        "c(t(coef(m)), sqrt(diag(vcov(m))))}",
        lambda: with_errors(mt.logit("a ~ b * x", people)),
        tolerance=1e-4,
    ),
    Row(
        "logistf",
        'logistf(y ~ a + x, people)[c("coefficients", "ci.lower", "ci.upper", "prob")]',
        lambda: mt.logit("y ~ a + x", people, firth=True).tidy()[["estimate", *LIMITS, "pvalue"]].T,
        tolerance=1e-4,
    ),
    Row(
        "stats",
        "coef(glm(factor(b) ~ a, binomial, split, Freq))",
        lambda: mt.logit("b ~ a", FRAMES["split"]).params,
        differs=True,
    ),
    Row(
        "survival",
        "with_errors(clogit(y ~ x + a + strata(set), people))",
        lambda: with_errors(mt.logit("y ~ x + a | set", people)),
    ),
    Row(
        "MASS",
        f"{{{UNORDERED}; m <- {POLR}); c(with_errors(m), m$zeta)}}",
        lambda: [*with_errors(ORDINAL), *ORDINAL.thresholds],
        tolerance=1e-4,
    ),
    Row("MASS", f"coef({POLR}))", lambda: ORDINAL.params, differs=True),
    Row("MASS", f"AIC({POLR}))", lambda: ORDINAL.aic),
    Row("emmeans", f"exp({EMMEANS}$estimate)", lambda: fit.contrasts("a", by="b").odds_ratio),
    Row("emmeans", f"{EMMEANS}$p.value", lambda: fit.contrasts("a", by="b").pvalue),
    Row(
        "marginaleffects",
        'as.data.frame(avg_predictions(fit, variables = "a", type = "response"))'
        '[c("estimate", "std.error")]',
        lambda: fit.effects("a").tidy()[["probability", "std_error"]].T,
        tolerance=1e-5,
    ),
    Row(
        "marginaleffects",
        'avg_predictions(fit, variables = "a", type = "response")$conf.low',
        lambda: fit.effects("a").conf_low,
        differs=True,
    ),
    Row("car", "Anova(fit)[c(1, 3)]", lambda: fit.term_tests()[["deviance", "pvalue"]].T),
    Row("broom", "tidy(fit)$p.value", lambda: fit.tidy().pvalue),
    Row("broom", "glance(fit)$null.deviance", lambda: fit.glance().null_deviance),
]

IN_DOMAIN = people.assign(w=people.w.where(people.x > 0, 0))
SURVEYS = [
    Row("survey", "t(svytable(~ a + b, s))", mt.xtabs("~ a + b", people, survey=s).to_numpy),
    Row(
        "survey",
        "svychisq(~ a + b, s)$p.value",
        lambda: mt.mi_test("a ~ b", people, survey=s).pvalue,
    ),
    Row("survey", "with_errors(sfit)", lambda: with_errors(sfit)),
    Row("survey", "t(confint(sfit))", lambda: sfit.tidy()[LIMITS], differs=True),
    Row(
        "survey",
        "with_errors(svyolr(grade ~ a + x, s, control = list(reltol = 1e-14)))[c(1:3, 6:8)]",
        lambda: with_errors(mt.ologit("grade ~ a + x", people, survey=s)),
        tolerance=1e-4,
    ),
    Row(
        "survey",
        "with_errors(svyloglin(~ a + b, s))",
        lambda: (
            mt.loglin("~ a + b", people, survey=s)
            .tidy(coding="sum")[["estimate", "std_error"]][1:]
            .T
        ),
    ),
    Row(
        "survey",
        'regTermTest(sfit, ~ a, method = "LRT")$p',
        lambda: sfit.term_tests().pvalue[0],
        differs=True,
    ),
    Row(
        "survey",
        "with_errors(svyglm(y ~ a, subset(s, x > 0), family = quasibinomial, epsilon = 1e-12))",
        lambda: with_errors(mt.logit("y ~ a", IN_DOMAIN, survey=s)),
    ),
]

SELECTION = [
    *(
        Row(
            "praznik",
            f'{name.upper()}(voters[1:4], voters$vote, k = 4)[c("selection", "score")]',
            lambda name=name: _ranked(mt.mi_select("vote ~ .", voters, method=name, k=4)),
        )
        for name in ("mim", "mrmr", "jmi", "disr", "jmim", "njmim", "cmim", "cmi")
    ),
    Row(
        "bnlearn",
        'sort(match(learn.mb(voters, "vote", method = "iamb"), names(voters)))',
        lambda: sorted(places(mt.mi_select("vote ~ .", voters).selected, voters)),
    ),
    Row(
        "discretization",
        'mdlp(anes96[c("selfLR", "PID", "income", "vote")])$cutp',
        lambda: np.concatenate(
            list(
                mt.discretize(
                    "vote ~ selfLR + PID + income", FRAMES["anes96"], method="mdlp"
                ).cuts.values()
            )
        ),
    ),
]


def _ranked(selection):
    return [*places(selection.selected, voters), *selection.steps.score]


ROWS = [*TABLES, *TESTS, *LOGLINEAR, *REGRESSIONS, *SURVEYS, *SELECTION]
