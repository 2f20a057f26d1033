"""A regressor that needs no other library, so that its pickles do not age."""

import numpy as np


class LeastSquares:
    def fit(self, X, y):
        self.slopes = np.linalg.lstsq(np.c_[np.ones(len(X)), X], y, rcond=None)[0].tolist()
        return self

    def predict(self, X):
        return np.c_[np.ones(len(X)), X] @ self.slopes
