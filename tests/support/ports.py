"""Eight models, each with ports that are sound and ports with one planted fault."""

from dataclasses import dataclass, field

import numpy as np

from support.models import spec_from

_RNG = np.random.default_rng(7)
_X = _RNG.normal(size=30).round(2)
_GROUP = np.arange(30) % 5 + 1


@dataclass(frozen=True)
class Variant:
    """A port's text with some pieces replaced. A faulty one has the node to blame and the mistake's name."""

    title: str
    changes: dict = field(default_factory=dict)
    node: str | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Case:
    model: str
    data: dict
    ending: str
    port: str
    variants: tuple[Variant, ...]

    def spec(self):
        return spec_from(f"model {{ {self.model} }}", self.data)

    def write(self, variant, folder):
        text = self.port
        for old, new in variant.changes.items():
            assert old in text, old
            text = text.replace(old, new)
        path = folder / f"{variant.title.replace(' ', '_')}{self.ending}"
        path.write_text(text)
        return path


def sound(title, changes=None):
    return Variant(title, changes or {})


def fault(kind, node, changes):
    return Variant(f"{kind} {node}", changes, node, kind)


_SCIPY = """import numpy as np
from scipy import special, stats

def log_density(params, data):
    p, d = params, data
"""

CASES = {
    "regression": Case(
        """for (i in 1:N) { y[i] ~ dnorm(a + b * x[i], tau) }
        a ~ dnorm(1, 4)\n b ~ dnorm(0, 0.01)\n tau ~ dgamma(3, 2)\n sigma <- 1 / sqrt(tau)""",
        {"N": 30, "x": _X, "y": (1 + 2 * _X + _RNG.normal(size=30)).round(2)},
        ".py",
        _SCIPY
        + """    tau = p["tau"]
    lp = stats.norm.logpdf(p["a"], 1, 0.5) + stats.norm.logpdf(p["b"], 0, 10)
    lp += stats.gamma.logpdf(tau, 3, scale=0.5)
    return lp + stats.norm.logpdf(d["y"], p["a"] + p["b"] * d["x"], tau**-0.5).sum()
""",
        (
            sound("plain"),
            sound("constant", {"return lp": "return 1e6 + lp"}),
            sound("renamed", {'p["b"]': 'p["slope"]', "import numpy": "# audit: slope = b\nimport numpy"}),
            sound(
                "derived",
                {'p["tau"]': 'p["sigma"]**-2', "return lp": 'return np.log(2 / p["sigma"]**3) + lp'},
            ),
            sound(
                "naive",
                {"stats.gamma.logpdf(tau, 3, scale=0.5)": "np.log(stats.gamma.pdf(tau, 3, scale=0.5))"},
            ),
            fault("precision for sd", "a", {"1, 0.5)": "1, 4)"}),
            fault("precision for sd", "y", {"tau**-0.5": "tau"}),
            fault("rate for scale", "tau", {"scale=0.5": "scale=2"}),
            fault("missing prior", "b", {' + stats.norm.logpdf(p["b"], 0, 10)': ""}),
            fault("missing Jacobian", "tau", {'p["tau"]': 'p["sigma"]**-2'}),
            fault("index off by one", "y", {".sum()": "[1:].sum()"}),
        ),
    ),
    "pumps": Case(
        """for (i in 1:N) { theta[i] ~ dgamma(alpha, beta)\n x[i] ~ dpois(theta[i] * t[i]) }
        alpha ~ dexp(0.5)\n beta ~ dgamma(2, 3)""",
        {"N": 6, "t": [94.3, 15.7, 62.9, 126, 5.24, 31.4], "x": [5, 1, 5, 14, 3, 19]},
        ".R",
        """log_density <- function(params, data) with(c(params, data), {
  prior <- dexp(alpha, 0.5, log = TRUE) + dgamma(beta, 2, 3, log = TRUE)
  prior + sum(dgamma(theta, alpha, rate = beta, log = TRUE)) + sum(dpois(x, theta * t, log = TRUE))
})""",
        (
            sound("plain"),
            sound("kernel", {"dpois(x, theta * t, log = TRUE)": "x * log(theta) - theta * t"}),
            sound("scale", {"rate = beta": "scale = 1 / beta"}),
            sound("guarded", {"  prior <-": "  if (any(theta <= 0)) return(-Inf)\n  prior <-"}),
            sound(
                "logs",
                {"  prior <-": "  # audit: eta = log(theta)\n  theta <- exp(eta)\n  prior <- sum(eta) +"},
            ),
            fault("rate for scale", "theta", {"rate = beta": "scale = beta"}),
            fault("density without its log", "beta", {"2, 3, log = TRUE": "2, 3"}),
            fault("arguments swapped", "beta", {"2, 3, log": "3, 2, log"}),
            fault("other prior", "beta", {"2, 3, log": "2, 3.1, log"}),
            fault("rate for scale", "alpha", {"alpha, 0.5": "alpha, 2"}),
            fault(
                "missing Jacobian",
                "theta",
                {"  prior <-": "  # audit: eta = log(theta)\n  theta <- exp(eta)\n  prior <-"},
            ),
        ),
    ),
    "groups": Case(
        """for (i in 1:N) { y[i] ~ dnorm(u[g[i]], pow(sigma, -2)) }
        for (j in 1:5) { u[j] ~ dnorm(mu, pow(sd.u, -2)) }
        mu ~ dnorm(200, 1.0E-4)\n sigma ~ dunif(0, 100)\n sd.u ~ dnorm(0, 0.01) T(0, )""",
        {"N": 30, "g": _GROUP, "y": (240 + 3 * _GROUP + 5 * _RNG.normal(size=30)).round(1)},
        ".py",
        _SCIPY
        + """    if not 0 < p["sigma"] < 100 or p["sd_u"] <= 0:
        return -np.inf
    u = p["u"]
    lp = stats.norm.logpdf(p["mu"], 200, 100) + stats.halfnorm.logpdf(p["sd_u"], 0, 10)
    lp += stats.norm.logpdf(u, p["mu"], p["sd_u"]).sum()
    return lp + stats.norm.logpdf(d["y"], u[d["g"] - 1], p["sigma"]).sum()
""",
        (
            sound("plain"),
            sound("unnormalised", {"halfnorm": "norm"}),
            sound("dotted", {"sd_u": "sd.u"}),
            sound(
                "naive",
                {
                    'stats.norm.logpdf(d["y"]': 'np.log(stats.norm.pdf(d["y"]',
                    '["sigma"]).sum': '["sigma"])).sum',
                },
            ),
            sound(
                "non-centred",
                {
                    'u = p["u"]': '# audit: z = (u - mu) / sd.u\n    u = p["mu"] + p["sd_u"] * p["z"]',
                    'logpdf(u, p["mu"], p["sd_u"])': 'logpdf(p["z"])',
                },
            ),
            fault("other bounds", "sigma", {"< 100": "< 50"}),
            fault("index off by one", "y", {'d["g"] - 1': 'd["g"] - 2'}),
            fault("variance for sd", "u", {'p["mu"], p["sd_u"])': 'p["mu"], p["sd_u"]**2)'}),
            fault("other prior", "mu", {"200, 100": "0, 100"}),
            fault(None, "sd.u", {"halfnorm": "halfcauchy"}),
        ),
    ),
    "truncated": Case(
        """for (i in 1:N) { y[i] ~ dnorm(mu, tau) T(0.5, ) }
        mu ~ dnorm(centre, 0.25) T(0, )\n centre ~ dnorm(1, 2)\n tau ~ dgamma(2, 0.5)""",
        {"N": 30, "y": (0.5 + np.abs(_X)).round(2) + 0.01},
        ".bug",
        """model {
  for (i in 1:N) { y[i] ~ dnorm(mu, tau) T(0.5, ) }
  mu ~ dnorm(centre, 0.25) T(0, )
  centre ~ dnorm(1, 2)
  tau ~ dgamma(2, 0.5)
}""",
        (
            sound("plain"),
            sound("named", {"dgamma(2, 0.5)": "dgamma(2, scale = 2)", "dnorm(1, 2)": "dnorm(1, var = 0.5)"}),
            sound("cased", {"centre": "Centre"}),
            sound(
                "variance",
                {"tau ~ dgamma(2, 0.5)": "tau <- 1 / v\n v ~ dinvgamma(2, 0.5)\n # audit: v = 1 / tau"},
            ),
            sound(
                "zeros",
                {
                    "y[i] ~ dnorm(mu, tau) T(0.5, )": "z[i] <- 0\n z[i] ~ dpois(1000 - logdensity.norm(y[i], mu, tau)"
                    " + log(phi((mu - 0.5) * sqrt(tau))))"
                },
            ),
            fault("lost truncation constant", "mu", {"T(0, )": "C(0, )"}),
            fault("lost truncation constant", "y", {" T(0.5, )": ""}),
            fault("precision for variance", "centre", {"dnorm(1, 2)": "dnorm(1, var = 2)"}),
            fault("other bounds", "centre", {"dnorm(1, 2)": "dnorm(1, 2) T(-3, )"}),
            fault("other prior", "tau", {"dgamma(2, 0.5)": "dlnorm(0.3, 2)"}),
        ),
    ),
    "logistic": Case(
        """for (i in 1:N) { logit(p[i]) <- b0 + inprod(X[i, ], b[])\n r[i] ~ dbin(p[i], n[i]) }
        b0 ~ dlogis(0, 0.5)\n for (k in 1:3) { b[k] ~ dt(0, 0.16, 7) }""",
        {"N": 10, "X": _X.reshape(10, 3), "n": np.arange(10) + 5, "r": [1, 4, 3, 7, 2, 8, 5, 6, 11, 3]},
        ".stan",
        """data { int N; matrix[N, 3] X; array[N] int n, r; }
parameters { real b0; vector[3] b; }
model {
  b0 ~ logistic(0, 2);
  b ~ student_t(7, 0, 2.5);
  r ~ binomial_logit(n, b0 + X * b);
}""",
        (
            sound("plain"),
            sound("constants", {"b0 ~ logistic(0, 2)": "target += logistic_lpdf(b0 | 0, 2)"}),
            sound("probabilities", {"binomial_logit(n, b0 + X * b)": "binomial(n, inv_logit(b0 + X * b))"}),
            sound("multiplier", {"vector[3] b": "vector<multiplier=2.5>[3] b"}),
            sound("array", {"vector[3] b": "array[3] real b", "X * b": "X * to_vector(b)"}),
            fault("rate for scale", "b0", {"logistic(0, 2)": "logistic(0, 0.5)"}),
            fault("other link", "r", {"binomial_logit(n, b0 + X * b)": "binomial(n, Phi(b0 + X * b))"}),
            fault("transposed array", "r", {"X * b": "to_matrix(to_array_1d(to_vector(X')), N, 3) * b"}),
            fault("other bounds", "b0", {"real b0": "real<lower=0> b0"}),
            fault("precision for sd", "b", {"0, 2.5": "0, 0.16"}),
        ),
    ),
    "survival": Case(
        """for (i in 1:N) { t[i] ~ dweib(shape, exp(b0 + b1 * x[i])) C(limit[i], ) }
        shape ~ dgamma(4, 3)\n b0 ~ dnorm(0, 0.1)\n b1 ~ dnorm(0, 0.1)""",
        {
            "N": 30,
            "x": _X,
            "t": np.where(_GROUP == 1, np.nan, _RNG.weibull(1.5, 30).round(2) + 0.01),
            "limit": 1.2 * (_GROUP == 1),
        },
        ".py",
        """import numpy as np
import pymc as pm

def model(data):
    seen = ~np.isnan(data["t"])
    with pm.Model() as survival:
        shape = pm.Gamma("shape", 4, 3)
        b0 = pm.Normal("b0", 0, tau=0.1)
        b1 = pm.Normal("b1", 0, tau=0.1)
        scale = pm.math.exp(-(b0 + b1 * data["x"]) / shape)
        pm.Weibull("t", shape, scale[seen], observed=data["t"][seen])
        pm.Potential("censored", -((data["limit"][~seen] / scale[~seen]) ** shape))
    return survival
""",
        (
            sound("plain"),
            sound("sigma", {"tau=0.1": "sigma=10**0.5"}),
            sound("moments", {"4, 3)": "mu=4 / 3, sigma=2 / 3)"}),
            sound("renamed", {'"shape"': '"k"', "def model": "# audit: k = shape\ndef model"}),
            sound(
                "inverse",
                {
                    'pm.Gamma("shape", 4, 3)': '1 / pm.InverseGamma("s", 4, 3)',
                    "def model": "# audit: s = 1 / shape\ndef model",
                },
            ),
            fault("precision for sd", "b1", {'"b1", 0, tau=0.1': '"b1", 0, 0.1'}),
            fault("rate for scale", "shape", {"4, 3)": "4, 1 / 3)"}),
            fault("rate for scale", "t", {'-(b0 + b1 * data["x"]) / shape': 'b0 + b1 * data["x"]'}),
            fault("truncation for censoring", "t", {"pm.Potential(": "("}),
            fault("missing prior", "b0", {'pm.Normal("b0", 0, tau=0.1)': 'pm.Flat("b0")'}),
        ),
    ),
    "mixture": Case(
        """for (i in 1:N) { z[i] ~ dcat(w[])\n y[i] ~ dnorm(m[z[i]], tau) }
        w[1:2] ~ ddirch(conc[])\n m[1] ~ dnorm(-2, 0.25)\n m[2] ~ dnorm(2, 0.25)\n tau ~ dgamma(3, 4)""",
        {"N": 30, "conc": [2, 3], "y": _X + 4 * (_GROUP > 2) - 2},
        ".py",
        _SCIPY
        + """    lp = stats.dirichlet.logpdf(p["w"], d["conc"]) + stats.gamma.logpdf(p["tau"], 3, scale=0.25)
    lp += stats.norm.logpdf(p["m"], [-2, 2], 2).sum()
    rows = np.log(p["w"]) + stats.norm.logpdf(d["y"][:, None], p["m"], p["tau"]**-0.5)
    return lp + special.logsumexp(rows, axis=1).sum()
""",
        (
            sound("plain"),
            sound("labels", {"special.logsumexp(rows, axis=1)": 'rows[np.arange(30), p["z"] - 1]'}),
            sound("naive", {"special.logsumexp(rows, axis=1)": "np.log(np.exp(rows).sum(axis=1))"}),
            sound("beta", {'dirichlet.logpdf(p["w"], d["conc"])': 'beta.logpdf(p["w"][0], 2, 3)'}),
            sound(
                "share",
                {
                    'p["w"]': 'np.array([p["q"], 1 - p["q"]])',
                    "import numpy": "# audit: q = w[1]\nimport numpy",
                },
            ),
            fault("precision for variance", "y", {"**-0.5": "**0.5"}),
            fault("missing prior", "w", {'stats.dirichlet.logpdf(p["w"], d["conc"]) + ': ""}),
            fault("density without its log", "tau", {"gamma.logpdf": "gamma.pdf"}),
            fault("precision for sd", "m", {"[-2, 2], 2": "[-2, 2], 0.25"}),
            fault("extra Jacobian", "tau", {"return lp": 'return np.log(p["tau"]) + lp'}),
        ),
    ),
    "multivariate": Case(
        """for (i in 1:N) { Y[i, 1:2] ~ dmnorm(mean[i, ], P[, ])
          for (k in 1:2) { mean[i, k] <- B[k, 1] + B[k, 2] * x[i] } }
        for (k in 1:2) { for (j in 1:2) { B[k, j] ~ dnorm(0, 0.2) } }
        P[1:2, 1:2] ~ dwish(R[, ], 4)""",
        {"N": 15, "x": _X[:15], "Y": _RNG.normal(size=(15, 2)).round(2), "R": [[2, 0.5], [0.5, 1]]},
        ".py",
        _SCIPY
        + """    B, P = p["B"], p["P"]
    lp = stats.wishart.logpdf(P, 4, np.linalg.inv(d["R"])) + stats.norm.logpdf(B, 0, 5**0.5).sum()
    mean = B[:, 0] + np.outer(d["x"], B[:, 1])
    return lp + stats.multivariate_normal.logpdf(d["Y"] - mean, cov=np.linalg.inv(P)).sum()
""",
        (
            sound("plain"),
            sound("kernel", {"stats.norm.logpdf(B, 0, 5**0.5).sum()": "-(B**2).sum() / 10"}),
            sound("stored transposed", {'p["B"]': 'p["C"].T', "import numpy": "# audit: C = t(B)\nimport numpy"}),
            sound(
                "product",
                {'B[:, 0] + np.outer(d["x"], B[:, 1])': 'np.column_stack([np.ones(15), d["x"]]) @ B.T'},
            ),
            sound(
                "covariance",
                {
                    'p["P"]': 'np.linalg.inv(p["S"])',
                    'stats.wishart.logpdf(P, 4, np.linalg.inv(d["R"]))': 'stats.invwishart.logpdf(p["S"], 4, d["R"])',
                    "import numpy": "# audit: S = inverse(P)\nimport numpy",
                },
            ),
            fault("transposed array", "Y", {'p["B"]': 'p["B"].T'}),
            fault("rate matrix for scale matrix", "P", {'np.linalg.inv(d["R"])': 'd["R"]'}),
            fault("precision matrix for covariance matrix", "Y", {"cov=np.linalg.inv(P)": "cov=P"}),
            fault("variance for sd", "B", {"5**0.5": "5"}),
            fault("counted twice", "P", {"lp = ": "lp = 2 * "}),
        ),
    ),
}
