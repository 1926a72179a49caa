"""The working tree as someone else would get it."""

import shutil

from .cache import CHECKOUT, run


def copy_of_the_checkout(folder):
    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    return folder


def git_url_of(folder):
    run("git", "init", "-q", folder)
    run("git", "add", "-A", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "test", cwd=folder)
    return f"git+file://{folder}"
