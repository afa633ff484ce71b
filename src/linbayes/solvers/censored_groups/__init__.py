"""A censored response with an intercept for each group: the sampler for groups, with the censored values imputed."""
