"""What the real dataloaders hand over, told by the numbers painted in the frames."""

from collections import defaultdict

from tests.painted import painted_numbers


def served(data, split):
    """For each video's name, the (painted number, label) of every frame that is not padding."""
    data.setup()
    pairs = defaultdict(list)
    for batch in getattr(data, f"{split}_dataloader")():
        clips = painted_numbers(batch["video"]), batch["labels"], batch["frames"], batch["video_index"]
        for numbers, labels, frames, index in zip(*clips, strict=True):
            real = frames >= 0
            labels = labels.expand_as(numbers)
            if real.any():
                pairs[data.catalog.videos[index].name] += zip(
                    numbers[real].tolist(), labels[real].tolist(), strict=True
                )
    return dict(pairs)


def names_in(catalog, split):
    return {video.name for video in catalog.videos if video.split == split}


def touch(root, *paths):
    """Empty files, which are enough wherever no video is opened."""
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return root
