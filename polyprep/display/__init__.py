"""Display type (person, mannequin or flat): classify photos, measure what shoppers prefer, and re-rank."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "classifier": ["classify"],
        "engagement_tables": ["Engagement", "engagement"],
        "fitting": ["CrossValidation", "fit"],
        "hypergeometric": ["fisher_mean", "fisher_pmf"],
        "preferences": ["ChoiceFit", "choice"],
        "ranking": ["Reranking", "rerank"],
        "simulation": ["simulate"],
    },
)
