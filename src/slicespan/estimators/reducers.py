"""An estimator for each method."""

from dataclasses import KW_ONLY, dataclass, fields
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np

from ..core.arrays import Array
from ..data.frames import read_rows
from ..data.matching import check_response_matches, student_weights
from ..fitting import fit_with
from ..model.model import Method
from ..model.reduction import StudentFit
from ..reduce.methods.sir import Sliced
from ..reduce.one_pass import with_batch
from ..reduce.reducer import Reducer, make_reducer, reducer_of
from .base import EstimatedDirections


@dataclass(eq=False, repr=False)
class ReducerEstimator(EstimatedDirections):
    """An estimator that is one method. Its fields are its parameters, and that method's options."""

    method: ClassVar[str]

    def as_reducer(self) -> Reducer:
        return make_reducer(self.method, **{field.name: getattr(self, field.name) for field in fields(self)})

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None, covariate: Any = None
    ) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array, data frame, Dask collection or the result of `scan`, of shape (n, p)
            A frame's text, categorical and boolean columns are factors.
        y : array of shape (n,) or (n, k)
            Numbers or labels. Leave it out with `scan`.
        sample_weight : array of shape (n,), optional
            Whole numbers are counts: a weight of 2 acts as the row twice.
            Others, such as inverse variances, are relative.
        groups : array of shape (n,), optional
            Rows of one group, such as replicate scans, are not taken as independent observations.
        covariate : array of shape (n,), optional
            A categorical covariate. Each level is centred and sliced by itself (partial SIR).

        Returns
        -------
        self
        """
        source = self._training_source(X, y, sample_weight, covariate, groups)
        return self._keep(fit_with(self.as_reducer(), None, source))

    n_slices_ = property(lambda self: self._reduction.n_slices)
    regularization_ = property(lambda self: self._reduction.chosen.get("regularization"))
    penalty_ = property(lambda self: self._reduction.chosen.get("penalty"))
    validation_ = property(lambda self: self._reduction.validation)
    linearity_ = property(lambda self: self._reduction.diagnostics().linearity)


reducer_of.register(ReducerEstimator, lambda estimator: estimator.as_reducer())


@dataclass(eq=False, repr=False)
class AnyMethod(ReducerEstimator):
    """The estimator of a method that has no class of its own: `AnyMethod(make_reducer(name))`."""

    reducer: Reducer

    def as_reducer(self) -> Reducer:
        return self.reducer


@dataclass(eq=False, repr=False)
class _Sliced(ReducerEstimator):
    n_components: int | str = "auto"
    _: KW_ONLY
    n_slices: int | str = "auto"
    regularization: str | None = "auto"
    penalty: Any = "auto"
    cv: Any = 5
    independent: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class _Kernel(_Sliced):
    noise: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class _InverseModel(_Kernel):
    basis: Any = "slices"
    degree: int = 3

    loglik_ = property(lambda self: self._reduction.likelihood and self._reduction.likelihood.loglik)
    bic_ = property(lambda self: self._reduction.likelihood and self._reduction.likelihood.bic)

    def _inverse_model(self) -> tuple[Array, Array, Array]:
        if self._reduction.likelihood is None:
            raise AttributeError(
                "μ, V and C belong to the unregularised model: fit with regularization=None."
            )
        return self._reduction.inverse_model()

    @property
    def location_(self) -> Array:
        """μ, of shape (p,)."""
        return self._inverse_model()[0]

    @property
    def scatter_(self) -> Array:
        """V, of shape (p, p): the covariance of ε or, for Student SIR, its scatter as an ordinary t law."""
        return self._inverse_model()[1]

    @property
    def coordinates_(self) -> Array:
        """C, with a row for each column of `basis_values` and a column for each direction."""
        return self._inverse_model()[2]

    def basis_values(self, y: Any) -> Array:
        """Return s(y): an indicator for every slice, or the smooth basis without its constant."""
        basis, (rows, schema, _) = self._reduction.basis, read_rows(np.empty((len(y), 1)), y)
        assert basis is not None
        check_response_matches(self._model.design.inputs, schema)
        values = basis(self._model.design.with_known_labels(rows))
        return np.eye(basis.size)[values] if values.ndim == 1 else values[:, 1:]


class SIR(_InverseModel):
    """Sliced inverse regression (Li 1991), and Gaussian inverse regression with any basis of y.

    It finds the directions along which the mean of X moves with y. It assumes that E[X | indices]
    is linear, as it is for elliptical X. Use `StudentSIR` for heavy tails, and `SAVE` where y
    depends on an index symmetrically.

    Parameters
    ----------
    n_components : int or "auto"
        The number of directions. "auto" uses likelihood-ratio tests, or cross-validation when
        the fit is regularised.
    n_slices : int or "auto"
        Slices of equal weight, or pieces of the spline. Ties never straddle a boundary. "auto"
        gives a discrete y a slice for each value, and otherwise takes 10 to 20, fewer below 200 rows.
    basis : "slices", "polynomial", "spline" or callable
        The functions s(y) on which X is regressed. A callable maps y to an (n, h) array.
    degree : int
        The degree of the polynomial basis.
    regularization : "auto", None, "ridge", "tikhonov", "pca", "pca-ridge" or "pca-tikhonov"
        "auto" leaves a well-posed problem alone, and otherwise applies ridge to standardised
        columns. The named priors work in raw units.
    penalty : "auto", float, int or pair
        λ for "ridge" (Σ + λI) and "tikhonov"; the number of principal components for "pca"; the pair
        (components, λ) for the other two. "auto" cross-validates it.
    cv : int, splitter or list of (train, test) positions
        The folds, where cross-validation is needed.
    noise : float or array of shape (p,), optional
        The instrument's standard deviation. It is added to held-out rows, for training data that
        are simulated and free of noise.
    independent : bool
        True declares the rows independent. Otherwise, where neighbouring rows are alike, as in a sensor's log,
        runs of them act as groups.

    Attributes
    ----------
    components_ : array of shape (d, p)
        A direction a row, in the units of X. Each index has unit variance, and rises with y.
    eigenvalues_ : array
        All that can be non-zero, descending in size.
    dimension_ : int
        The estimated d, which may be 0.
    n_components_ : int
        The directions kept: `dimension_`, but at least 1.
    n_effective_ : float
        The number of independent rows that would say as much as these, given their weights, groups and order.
    mean_, scale_ : arrays of shape (p,)
        Each column's mean and standard deviation.
    loglik_, bic_ : float or None
        None for a regularised fit.
    regularization_, penalty_, validation_
        The prior that was applied, its strength, and the cross-validation curve; None if there was none.
    constant_columns_ : list of str
    linearity_ : Linearity or None
        The diagnostic of the linearity condition, for data in memory. It is worked out when first read,
        from up to 1,000 training rows that the estimator holds until then, or until it is pickled or saved.

    References
    ----------
    Li (1991). Sliced inverse regression for dimension reduction. JASA 86.

    Cook (2007). Fisher lecture: dimension reduction in regression. Statistical Science 22.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("III", 1000, random_state=0)
    >>> ss.SIR().fit(X, y).dimension_
    2
    """

    method = "sir"

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in a batch of rows, of any size and in any order, and update the directions.

        No slice edges are needed in advance. The directions appear once the rows so far allow a fit.
        Rows are not kept, so nothing is cross-validated: give `penalty` with a named prior.
        """
        with self._lock:
            model = with_batch(
                Sliced(**self.get_params()), self._model_so_far, self._further_rows(X, y, sample_weight)
            )
            return self.with_model(model) if model else self


@dataclass(eq=False, repr=False, kw_only=True)
class StudentSIR(_InverseModel):
    """Student sliced inverse regression (Chiancone, Forbes and Girard 2017), for heavy tails and outliers.

    Rows far from the model get less weight. It describes the bulk of the data, and so can discount
    rare rows that matter: compare held-out error with `SIR`'s, as `choose_method` does.

    It takes the options of `SIR`, has its attributes, and adds those below.

    Parameters
    ----------
    tol : float
        Stop when an iteration raises the log-likelihood by less than this for each row.
    max_iter : int
        The most iterations; each is one pass over the data.

    Attributes
    ----------
    alpha_ : float
        The errors have 2α degrees of freedom. It is infinite where they look Gaussian.
    weights_ : array of shape (n,)
        Each training row's weight, averaging 1; outliers are near 0. It is kept only for data in
        memory, and is not saved: `row_weights` gives it for any rows.
    n_iter_ : int
    converged_ : bool
    loglik_path_ : array
        The log-likelihood after each iteration at the final dimension.

    Notes
    -----
    Distances are measured given any column in which one value holds most rows, such as a dummy: with
    it among them the likelihood has no maximum. With fewer than five rows a column, they use leading principal
    components. `loglik_` takes the rest of X as Gaussian, and so compares with `SIR`'s.
    The directions always use every column.

    References
    ----------
    Chiancone, Forbes and Girard (2017). Student sliced inverse regression. Computational Statistics and
    Data Analysis 113.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 1000, law="cauchy", random_state=0)
    >>> ss.StudentSIR().fit(X, y).alpha_ < 1
    True
    """

    method = "student"

    tol: float = 1e-8
    max_iter: int = 200

    @property
    def _student(self) -> StudentFit:
        assert self._reduction.student is not None
        return self._reduction.student

    alpha_ = property(lambda self: self._student.tails.dof / 2)
    n_iter_ = property(lambda self: self._student.n_iter)
    converged_ = property(lambda self: self._student.converged)
    loglik_path_ = property(lambda self: self._student.logliks)

    @property
    def weights_(self) -> Array:
        if (weights := self._reduction.training_weights) is None:
            raise AttributeError(
                "weights_ is kept only for rows in memory, and is not saved: use row_weights."
            )
        return weights

    def row_weights(self, X: Any, y: Any = None, *, covariate: Any = None) -> Any:
        """Return the weight that the model gives each row; small weights mark outliers.

        Without `y`, a row is judged against the nearest point that any y could put it at. A file's
        incomplete rows get NaN.
        """
        return student_weights(self._model, self._new_rows(X, y, None, covariate if y is not None else None))


class RefinedSIR(_Kernel):
    """Directions that need no linearity condition: a forward fit of y given the indices.

    It starts from SIR and from a learned metric, and moves the directions to maximise the likelihood of y under a
    small network. It sees symmetric and oscillating links, and directions that act on y's spread alone, whatever the
    law of X. Its cost is linear in the rows.

    It takes `SIR`'s options but for the basis. They go to the SIR that it starts from, whose regularisation it keeps.

    Attributes
    ----------
    eigenvalues_ : array of shape (d,)
        Each direction's importance. They sum to the information R², 1 − exp(−2I) for the information I that the
        indices hold on y, and share it out by how strongly each index moves the law of y.
    standard_errors_ : array of shape (d, p)
        For the true subspace's direction that is nearest to each row of `components_`.

    References
    ----------
    Xia (2007). A constructive approach to the estimation of dimension reduction directions. Annals of Statistics 35.

    Radhakrishnan, Beaglehole, Pandit and Belkin (2024). Mechanism for feature learning in neural networks and
    backpropagation-free machine learning models. Science 383.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, truth = ss.datasets.make_model("symmetric", 500, random_state=0)
    >>> ss.proximity(ss.RefinedSIR().fit(X, y).components_, truth) > 0.99
    True
    """

    method = "refined"


class SAVE(_Kernel):
    """Sliced average variance estimation (Cook and Weisberg 1991).

    It finds directions along which the spread of X changes with y. It also assumes that var(X | indices)
    is constant, and needs more rows than `SIR`. It takes `SIR`'s options but for the basis, and
    chooses the dimension by cross-validation.

    References
    ----------
    Cook and Weisberg (1991). Comment on Li (1991). JASA 86.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("symmetric", 1000, random_state=0)
    >>> ss.SAVE().fit(X, y).dimension_
    1
    """

    method = "save"


class DirectionalRegression(_Kernel):
    """Directional regression (Li and Wang 2007): nearly as good as `SIR` on monotone links, and as `SAVE` on others.

    It takes the options of `SAVE`.

    References
    ----------
    Li and Wang (2007). On directional regression for dimension reduction. JASA 102.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("symmetric", 1000, random_state=0)
    >>> ss.DirectionalRegression().fit(X, y).dimension_
    1
    """

    method = "dr"


@dataclass(eq=False, repr=False, kw_only=True)
class SIRAlpha(_Kernel):
    """SIR-α (Li 1991), which mixes SIR (α = 0) with SIR-II (α = 1). At α = ½ it has SAVE's directions.

    It takes the options of `SAVE`, and:

    Parameters
    ----------
    alpha : float or "auto"
        "auto" chooses it by cross-validation, and leaves the choice in `alpha_`.

    References
    ----------
    Li (1991). Sliced inverse regression for dimension reduction. JASA 86.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("symmetric", 1000, random_state=0)
    >>> ss.SIRAlpha().fit(X, y).dimension_
    1
    """

    method = "sir-alpha"

    alpha: float | str = "auto"

    alpha_ = property(lambda self: self._reduction.chosen["alpha"])


class PHD(_Kernel):
    """Principal Hessian directions (Li 1992), on least-squares residuals.

    It finds the directions in which y curves, and misses a purely linear trend. Its eigenvalues are
    in the units of y, and take either sign. It takes the options of `SAVE`; it uses no slices. Where X
    is too wide for least squares, it uses y less its mean.

    References
    ----------
    Li (1992). On principal Hessian directions for data visualization and dimension reduction. JASA 87.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("symmetric", 1000, random_state=0)
    >>> ss.PHD().fit(X, y).dimension_
    1
    """

    method = "phd"


class MSIR(_Kernel):
    """Model-based SIR (Scrucca 2011): SIR over the components of a Gaussian mixture in each slice.

    It sees symmetric links, which split a slice into clusters, and keeps SIR's accuracy on monotone
    ones. The components of a slice share a covariance, and BIC chooses up to four. It needs the data
    in memory, and takes the options of `SAVE`.

    References
    ----------
    Scrucca (2011). Model-based SIR for dimension reduction. Computational Statistics and Data Analysis 55.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("symmetric", 1000, random_state=0)
    >>> ss.MSIR().fit(X, y).dimension_
    1
    """

    method = "msir"


class SparseSIR(_Sliced):
    """Lasso SIR (Lin, Zhao and Liu 2019): directions in which most loadings are exactly zero.

    Each direction is a lasso of the slices' scores on the standardised columns. It works with more
    columns than rows, and needs the data in memory.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" keeps the directions whose lasso clearly beats a constant on held-out rows.
    n_slices, cv, independent
        As for `SIR`.
    regularization : "auto" or "lasso"
        Both mean the lasso.
    penalty : float or "auto"
        The lasso's penalty, for scores of unit variance. "auto" cross-validates it for each direction.

    Attributes
    ----------
    support_ : array of bool
        The columns that have a loading.

    References
    ----------
    Lin, Zhao and Liu (2019). Sparse sliced inverse regression via lasso. JASA 114.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 500, 200, random_state=0)
    >>> ss.SparseSIR().fit(X, y).support_[:3]
    array([ True,  True,  True])
    """

    method = "sparse"

    support_ = property(lambda self: self._reduction.components.any(axis=0))


def estimator_for(method: Method) -> ReducerEstimator:
    """Return the unfitted estimator that has a method's options."""
    kinds = SIR, StudentSIR, RefinedSIR, SAVE, DirectionalRegression, SIRAlpha, PHD, MSIR, SparseSIR
    if kind := next((kind for kind in kinds if kind.method == method.name), None):
        return kind(**{name: method.options[name] for name in signature(kind).parameters})
    return AnyMethod(make_reducer(method.name, **method.options))
