"""Defining tasks: the `task` decorator, its options, and the registry that finds a task by name.

This runs in every process of the project, when the modules that hold tasks are imported.
"""
