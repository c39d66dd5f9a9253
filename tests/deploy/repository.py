from harness import CHECKOUT, run


def repository_of_the_tree(folder):
    """A repository of the working tree, so that changes count before they are committed."""
    git = ["git", f"--git-dir={folder}/whittle.git", f"--work-tree={CHECKOUT}"]
    run("git", "init", "--bare", folder / "whittle.git")
    run(*git, "add", "--all", cwd=CHECKOUT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--message=all")
    return folder / "whittle.git"
