"""pyacl in the place of torch's own functions."""

import torch

if torch.__version__ < "2.7":
    raise ImportError(
        f"pyacl.torch needs torch 2.7 or later, and this is {torch.__version__}. "
        "Upgrade it, or pass its tensors to pyacl's own functions"
    )
