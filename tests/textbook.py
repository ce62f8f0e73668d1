"""Plain versions of the methods, written straight from their formulas, for tests and benchmarks to compare with."""

import numpy as np
from scipy import linalg, optimize, special


def equal_slices(y, n_slices):
    return np.argsort(np.argsort(y)) * n_slices // len(y)


def indicators(slices):
    return (slices[:, None] == np.unique(slices)[1:]).astype(float)


def inverse_regression(X, S, d, u=None, ridge=0.0):
    """Return the maximum-likelihood estimates, with rows weighted by u and sums divided by n."""
    n = len(X)
    u = np.ones(n) if u is None else u
    x_mean, s_mean = u @ X / u.sum(), u @ S / u.sum()
    Xc, Sc = X - x_mean, S - s_mean
    sigma, W, M = (Xc.T * u) @ Xc / n, (Sc.T * u) @ Sc / n, (Sc.T * u) @ Xc / n
    gamma = M.T @ np.linalg.solve(W, M)
    values, vectors = linalg.eigh(gamma, sigma + ridge * np.eye(X.shape[1]))
    B = vectors[:, ::-1][:, :d]
    V = sigma - gamma @ B @ np.linalg.solve(B.T @ gamma @ B, B.T @ gamma)
    C = np.linalg.solve(W, M) @ B @ np.linalg.inv(B.T @ V @ B)
    mu = x_mean - V @ B @ C.T @ s_mean
    return {"eigenvalues": values[::-1], "directions": B.T, "V": V, "fitted": mu + S @ C @ B.T @ V}


def plain_em(X, S, d, tol=1e-8, max_iter=20_000):
    """The Student EM as published. It stops when the log-likelihood gains less than `tol` a row."""
    n, p = X.shape
    u, alpha, loglik = np.ones(n), 1.0, -np.inf
    for iteration in range(1, max_iter + 1):
        fit = inverse_regression(X, S, d, u)
        residuals = X - fit["fitted"]
        half = np.sum(residuals @ np.linalg.inv(fit["V"]) * residuals, axis=1) / 2
        constant = special.gammaln(alpha + p / 2) - special.gammaln(alpha) - p / 2 * np.log(2 * np.pi)
        previous = loglik
        loglik = n * (constant - np.linalg.slogdet(fit["V"])[1] / 2) - (alpha + p / 2) * np.log1p(half).sum()
        fit |= {"loglik": loglik, "alpha": alpha, "n_iter": iteration}
        if loglik - previous < tol * n:
            break
        u = (alpha + p / 2) / (1 + half)
        target = special.digamma(alpha + p / 2) - np.log1p(half).mean()
        alpha = optimize.brentq(lambda a, target=target: special.digamma(a) - target, 1e-6, 1e9)
    return fit


def second_moment_kernels(X, slices):
    """Return the whitening, and each second-moment method's kernel in whitened coordinates."""
    whitening = np.linalg.inv(linalg.sqrtm(np.cov(X.T, bias=True)))
    Z, eye = (X - X.mean(axis=0)) @ whitening, np.eye(X.shape[1])
    parts = [Z[slices == j] for j in np.unique(slices)]
    cells = [(len(part) / len(Z), part.mean(axis=0), np.cov(part.T, bias=True)) for part in parts]
    first = sum(f * np.outer(z, z) for f, z, _ in cells)
    mean_spread = sum(f * V for f, _, V in cells)

    def mean_square(matrix):
        return sum(f * matrix(z, V) @ matrix(z, V) for f, z, V in cells)

    directional = mean_square(lambda z, V: V + np.outer(z, z) - eye) + first @ first + np.trace(first) * first
    return whitening, {
        "first": first,
        "second": mean_square(lambda z, V: V - mean_spread),
        "save": mean_square(lambda z, V: eye - V),
        "directional": 2 * directional,
    }


def stream_estimate(bases, weights, adaptive):
    """Return the leading eigenvectors of Σ w r(B_t, B_T) B_t B_tᵀ, as rows."""
    projectors = [B.T @ np.linalg.solve(B @ B.T, B) for B in bases]
    d = len(bases[-1])
    M = sum(
        w * (np.trace(P @ projectors[-1]) / d if adaptive else 1) * P for w, P in zip(weights, projectors)
    )
    return np.linalg.eigh(M)[1][:, ::-1][:, :d].T
