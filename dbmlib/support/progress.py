"""The progress bar of long work. It is plain text, so it shows in a terminal and in a notebook."""

from tqdm import tqdm

BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar:20}| {elapsed} gone, {remaining} left"


def progress_bar(description: str, total: int, done: int = 0) -> tqdm:
    """Create a bar that appears after two seconds, unless ``TQDM_DISABLE=1`` is set."""
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        delay=2,
        leave=False,
        smoothing=0.02,
        bar_format=BAR_FORMAT,
    )
