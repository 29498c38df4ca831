"""Rebuild the Polyvore outfit dataset, draw negatives, and train the likes-weighted OutfitTransformer."""

import lazy_loader

__version__ = "0.2.0"

# Each name is imported on first use, so that data commands never wait for torch. `make stubs` lists them for editors.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=["display"],
    submod_attrs={
        "curate.leaks": ["Audit"],
        "dataset.reading": ["Dataset"],
        "encode.commands": ["EmbeddedCounts", "embed", "features"],
        "evaluation.own_models": ["Outfits"],
        "evaluation.results": ["Comparison", "Evaluation"],
        "images.statistics": ["ChannelStats"],
        "reports.pages": ["report"],
        "scoring.completions": ["Completion", "Suggestion", "WholeOutfit"],
        "scoring.measuring": ["evaluate", "examples"],
        "scoring.score_command": ["score"],
        "scoring.scorer": ["OutfitScore", "Scorer"],
        "scoring.items": ["Item"],
        "scoring.split_styles": ["style"],
        "store.errors": ["PolyprepError", "SettingsError"],
        "training.outfit_dataset": ["OutfitDataset", "collate"],
        "training.run_writer": ["TrainSummary"],
        "training.trainer": ["train"],
        "workflows.building": ["build", "run"],
        "workflows.comparing": ["compare"],
        "workflows.completing": ["complete"],
        "workflows.demonstration": ["Demo", "demo"],
        "workflows.inspection": ["FolderInfo", "audit", "info", "stats"],
        "workflows.single_steps": ["convert", "export", "filter", "negatives", "normalize", "remove", "split"],
        "workflows.upgrading": ["upgrade"],
        "workflows.sweeps": ["SweepResults", "sweep"],
        "workflows.verification": ["Verdict", "verify"],
    },
)
