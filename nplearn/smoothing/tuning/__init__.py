"""The choice of bandwidths: by a criterion, by cross-validation, or by a formula."""
