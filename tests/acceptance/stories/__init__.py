"""Everyday work of several calls each, which must go under opkit as it goes in a plain shell."""

from stories import files, git, languages, processes, scratch

STORIES = (*files.STORIES, *git.STORIES, *scratch.STORIES, *processes.STORIES, *languages.STORIES)
