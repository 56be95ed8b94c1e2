"""From a user's folder or datalist to checked cases, split into folds by patient."""
