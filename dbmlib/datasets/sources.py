"""The published files: their names, checksums and download URLs."""

from dataclasses import dataclass

# Mirrors are tried in order. The keys are subdirectories of the data directory.
MIRRORS: dict[str, tuple[str, ...]] = {
    "mnist": (
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
    ),
    "binarized_mnist": ("http://www.cs.toronto.edu/~larocheh/public/datasets/binarized_mnist/",),
    "ocr_letters": ("http://ai.stanford.edu/~btaskar/ocr/",),
    "norb": (
        "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/",
        "https://cs.nyu.edu/~yann/data/norb-v1.0-small/",
    ),
}


@dataclass(frozen=True)
class Source:
    """One file. Checksums are of the decompressed content, as mirrors compress differently."""

    directory: str
    name: str
    sha256: str
    size: int  # of the content, in bytes
    lossy_sha256: str | None = None  # a known, usable copy that is not the original
    served_suffix: str = ".gz"
    served_sha256: str | None = None  # of the published .gz file; a match also verifies its content

    @property
    def urls(self) -> tuple[str, ...]:
        served = self.name + self.served_suffix
        return tuple(mirror + served for mirror in MIRRORS.get(self.directory, ()))


_NORB_TRAINING = "smallnorb-5x46789x9x18x6x2x96x96-training"
_NORB_TESTING = "smallnorb-5x01235x9x18x6x2x96x96-testing"
_NORB_LABELS_SHA256 = "591ed90c090cb6724593e8de28180bd602095ee8ec82bd1a5ca30b488cd1d06e"

# For each data set, its files by role.
SOURCES: dict[str, dict[str, Source]] = {
    "mnist": {
        "train_images": Source(
            "mnist",
            "train-images-idx3-ubyte",
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            47_040_016,
        ),
        "train_labels": Source(
            "mnist",
            "train-labels-idx1-ubyte",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            60_008,
        ),
        "test_images": Source(
            "mnist",
            "t10k-images-idx3-ubyte",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            7_840_016,
        ),
        "test_labels": Source(
            "mnist",
            "t10k-labels-idx1-ubyte",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
            10_008,
        ),
        "test_bits": Source(
            "binarized_mnist",
            "binarized_mnist_test.amat",
            "e6687bfea3f820c174f33b7865140b2a2dd2930ef786f35d45795fc193b5ab2c",
            15_680_000,
            served_suffix="",
        ),
    },
    "ocr_letters": {
        "letters": Source(
            "ocr_letters",
            "letter.data",
            "535363d0b7bc34246b1f8731719540f526b6807b12dda5d430d011d160bc7882",
            14_557_249,
        ),
    },
    "norb": {
        "train_images": Source(
            "norb",
            f"{_NORB_TRAINING}-dat.mat",
            "4813bf104d229583fea8ed57fdc3e9258c927b8dfb43d75412e854a7a9588067",
            447_897_624,
            lossy_sha256="ffae0120dc0d67b87921a29dc55140ff59ea1452f065e38165d291f7c22feb44",
            served_sha256="5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873",
        ),
        "train_labels": Source("norb", f"{_NORB_TRAINING}-cat.mat", _NORB_LABELS_SHA256, 97_220),
        "test_images": Source(
            "norb",
            f"{_NORB_TESTING}-dat.mat",
            "2b1de646c57ffdc259b8fb973a6453e90915248a8fdb4d9df948786bdae72b34",
            447_897_624,
            lossy_sha256="75089342b934bda2a9e0b81ebd337cdeebe2da482ff0561261b0c83dc03fea74",
            served_sha256="cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474",
        ),
        "test_labels": Source("norb", f"{_NORB_TESTING}-cat.mat", _NORB_LABELS_SHA256, 97_220),
    },
}
# Which toy each training pair shows. Only a split by toy needs it.
NORB_TOYS = Source(
    "norb",
    f"{_NORB_TRAINING}-info.mat",
    "6b4075d3800ba0c6fa8c46a02f672572abe7b93f7ed82fb7668354a99ef03306",
    388_820,
    lossy_sha256="04c5c48422850d86192360b3ec726ac398f97d220a87c4a949260d3c7cf1683d",
    served_sha256="de7eb932ebe7a4ee16217fead60660d0eb3d23632c2f4d1c51f88c501c17bf32",
)
