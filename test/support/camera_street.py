"""Short drives down the synthetic street, as folders of pictures."""

from functools import cache

from support.fleet import write_folder

from ood_monitor.recordings.synthetic.street import street_frames


@cache
def street_pictures(seed, frames=20):
    return [picture for _, picture, _ in street_frames(seed, frames, rate_hz=2)]


def write_street_folder(path, seed, brightness=1.0):
    pixels = [picture.pixels for picture in street_pictures(seed)]
    return write_folder(path, [(each * brightness).astype(each.dtype) for each in pixels])
