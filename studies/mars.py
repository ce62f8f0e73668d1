"""Retrieve the proportion of CO₂ ice from spectra, on a simulated database that arrives in 8 blocks.

The surface is an intimate mixture of CO₂ ice, water ice and dust. Each ice's single-scattering albedo
follows Hapke's equivalent-slab formula, averaged over each OMEGA band. Dust's is inverted from observed
bright terrain. Albedos mix by cross-section, and give the reflectance of a deep isotropic layer.
"""

import numpy as np
import pandas as pd
from common import Study
from sklearn.cross_decomposition import PLSRegression
from sklearn.neighbors import KNeighborsRegressor

from slicespan import SIR, SIRRegressor, StreamSIR, bootstrap_grid, plot

# Ten proportions each of water and dust leave 19 of CO₂. Grain sizes are in µm, densities in g/cm³.
MINOR_PROPORTIONS = np.linspace(0.0006, 0.002, 10)
GRAINS = {"co2": (40_000, 105_000), "water": (100, 400), "dust": 13}
DENSITIES = {"co2": 1.56, "water": 0.93, "dust": 2.5}
NOISE = 0.005
N_BLOCKS = 8


class Surface:
    def __init__(self, folder):
        bands = pd.read_csv(folder / "omega_bands.csv")
        self.wavelengths = bands.wavelength_um.to_numpy()
        self._widths = (
            bands.groupby("channel").wavelength_um.transform(lambda own: own.diff().abs().median()).to_numpy()
        )
        reflectance = bands.mars_bright.interpolate(limit_direction="both").clip(0.02, 0.95).to_numpy()
        self._dust = 4 * reflectance / (1 + reflectance) ** 2
        files = {"co2": "co2_ice_highres.csv", "water": "h2o_ice_120K.csv"}
        self._ices = {
            name: self._albedo_table(pd.read_csv(folder / file), GRAINS[name]) for name, file in files.items()
        }

    def _albedo_table(self, constants, grains):
        """Return band albedos at 65 grain sizes. Beyond the measured range, the nearest constants stand."""
        constants, sizes = constants.sort_values("wavelength_um"), np.linspace(*grains, 65)[:, None, None]
        fine = self.wavelengths[:, None] + self._widths[:, None] * np.linspace(-0.5, 0.5, 41)
        n, k = (np.interp(fine, constants.wavelength_um, constants[name]) for name in "nk")
        transmitted = np.exp(-4 * np.pi * np.maximum(k, 0) * sizes / fine)
        outer = np.minimum(((n - 1) ** 2 + k**2) / ((n + 1) ** 2 + k**2) + 0.05, 1)
        inner = np.clip(1 - 4 / (n * (n + 1) ** 2), 0, 0.99)
        return (outer + (1 - outer) * (1 - inner) * transmitted / (1 - inner * transmitted)).mean(axis=2)

    def draw(self, n, random, noise=0.0):
        water, dust = random.choice(MINOR_PROPORTIONS, (2, n))
        co2 = np.round(1 - water - dust, 9)
        total = dust / DENSITIES["dust"] / GRAINS["dust"]
        albedo = total[:, None] * self._dust
        for name, proportion in (("co2", co2), ("water", water)):
            size = random.integers(65, size=n)
            section = proportion / DENSITIES[name] / np.linspace(*GRAINS[name], 65)[size]
            albedo, total = albedo + section[:, None] * self._ices[name][size], total + section
        root = np.sqrt(1 - np.minimum(albedo / total[:, None], 1))
        spectra = (1 - root) / (1 + root) + noise * random.normal(size=albedo.shape)
        return pd.DataFrame(spectra, columns=[f"{value:.5f} µm" for value in self.wavelengths]), co2


def main():
    study = Study(__file__, __doc__, data="the folder of OMEGA's bands and the ices' optical constants")
    surface, random = Surface(study.options.data), np.random.default_rng(0)
    blocks = [surface.draw(study.size(4000, 500), random) for _ in range(N_BLOCKS)]
    X, y = pd.concat([block[0] for block in blocks]), np.hstack([block[1] for block in blocks])
    validation, test = (surface.draw(study.size(3000, 200), random, NOISE) for _ in range(2))

    def error(model, rows=test):
        return float(np.sqrt(np.mean((model.predict(rows[0]) - rows[1]) ** 2)) / rows[1].std())

    penalty = SIR(regularization="ridge", noise=NOISE).fit(*blocks[0]).penalty_
    grid = bootstrap_grid(
        SIR(1, regularization="ridge", penalty=penalty),
        *blocks[0],
        slice_counts=[5, 10, 19],
        n_resamples=study.size(50, 3),
    )
    d = max(grid.dimension, 1)
    streams = {
        own: StreamSIR(SIR(d, regularization="ridge", penalty=penalty), combine=own)
        for own in ("adaptive", "regimes")
    }
    for stream in streams.values():
        for block in blocks:
            stream.partial_fit(*block)
    rows = [
        [f"StreamSIR, {name}", f"d = {d}, λ = {penalty:.2g}", error(stream)]
        for name, stream in streams.items()
    ]
    regressor = SIRRegressor(SIR(regularization="ridge", noise=NOISE)).fit(X, y)
    rows.append(["SIRRegressor, all blocks at once", f"d = {regressor.link_dimension_}", error(regressor)])
    # The peers are told of the noise too: it is added to their training spectra, and they are tuned on noisy ones.
    noisy = X + NOISE * random.normal(size=X.shape)
    peers = {
        "PLS": {
            f"{k} components": PLSRegression(k, scale=False).fit(noisy, y)
            for k in study.size((2, 3, 4, 6, 9, 14), (3,))
        },
        "nearest neighbours": {
            f"k = {k}": KNeighborsRegressor(k).fit(X, y) for k in study.size((1, 3, 10, 30, 100), (3,))
        },
    }
    for name, candidates in peers.items():
        setting = min(candidates, key=lambda own, candidates=candidates: error(candidates[own], validation))
        rows.append([name, setting, error(candidates[setting])])
    study.table(
        f"Normalised RMSE of the CO₂ proportion, on spectra with noise {NOISE}",
        ["method", "setting", "RMSE / sd"],
        rows,
    )
    with study.figure("mars", 2, 2) as ((spectra, criterion), (weights, directions)):
        # Points, since two detectors overlap near 1 µm and disagree there.
        spectra.plot(surface.wavelengths, X.to_numpy()[:8].T, ".", markersize=1.5, color="#0072B2")
        spectra.set(xlabel="wavelength (µm)", ylabel="reflectance")
        plot.bootstrap_surface(grid, ax=criterion)
        plot.stream_weights(streams["adaptive"], ax=weights)
        for k in range(d):
            plot.loadings(streams["adaptive"], component=k, ax=directions)
        directions.set(xlabel="wavelength (µm)", ylabel=f"standardised loadings, {d} direction(s)")


if __name__ == "__main__":
    main()
