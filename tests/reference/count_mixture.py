"""A posterior under a known mixture of gammas or betas, in mpmath."""

import json

import mpmath as mp

import empbayes as eb

mp.mp.dps = 30


def model_of(likelihood, weights, locations, scales, null_mass, path):
    """The model with this prior on the log or logit scale, through a file."""
    eb.Model(eb.Prior(weights, locations, scales, null_mass=null_mass)).save(path)
    stored = json.loads(path.read_text()) | {"likelihood": likelihood}
    if likelihood in ("lifts", "differences"):
        stored["pooled_rates"] = {"mean": [0.5], "trials": [1.0]}
    path.write_text(json.dumps(stored))
    return eb.load(path)


class Posterior:
    def __init__(self, likelihood, weights, locations, scales, null_mass, k, n):
        self.beta, self.parts = likelihood == "binomial", []
        k, n = mp.mpf(k), mp.mpf(n)
        for weight, location, scale in zip(weights, locations, scales, strict=True):
            odds, concentration = mp.exp(location), 1 / (mp.mpf(scale) ** 2 + 1e-14) + 1e-4
            a = concentration * (1 + odds * self.beta)
            b = a / odds
            if self.beta:
                after = a + k, b + n - k
                chance = mp.binomial(n, k) * mp.beta(*after) / mp.beta(a, b)
            else:
                after = a + k, b + n
                chance = mp.binomial(a + k - 1, k) * (b / (b + n)) ** a * (n / (b + n)) ** k
            self.parts.append([(1 - null_mass) * weight * chance, *after])
        self.marginal = sum(part[0] for part in self.parts) + null_mass * (k == 0)
        self.null = null_mass * (k == 0) / self.marginal
        for part in self.parts:
            part[0] /= self.marginal

    def moment(self, order):
        return sum(
            w * mp.rf(a, order) / (mp.rf(a + b, order) if self.beta else b**order)
            for w, a, b in self.parts
        )

    def pdf(self, t):
        return sum(w * self._density(a, b, mp.mpf(t)) for w, a, b in self.parts)

    def cdf(self, t):
        return self.null + sum(
            w * self._below(a, b, mp.mpf(t)) for w, a, b in self.parts if w > 1e-25
        )

    def _density(self, a, b, t):
        if self.beta:
            return t ** (a - 1) * (1 - t) ** (b - 1) / mp.beta(a, b)
        return b**a * t ** (a - 1) * mp.exp(-b * t) / mp.gamma(a)

    def _below(self, a, b, t):
        if not self.beta and a < 500:
            return mp.gammainc(a, 0, b * t, regularized=True)
        if a < 500 and (b < 500 or b * t < 500):
            return mp.betainc(a, b, 0, t, regularized=True)
        if self.beta and b < 500:
            return 1 - self._below(b, a, 1 - t)
        mean = a / (a + b) if self.beta else a / b
        sd = mean * mp.sqrt((1 - mean * self.beta) / a)
        if abs(t - mean) > 14 * sd:
            return mp.mpf(t > mean)
        ends = mp.linspace(max(mean - 15 * sd, 0), t, 5)
        return mp.quad(lambda x: self._density(a, b, x), ends, method="gauss-legendre")
