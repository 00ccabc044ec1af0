"""From a search's archive to a front: simplify, polish, snap, validate, choose."""
