"""An app with a recurring task, for the workers that are to have one."""
