"""The task: its schedule, scoring and log, and the PsychoPy window that presents it."""
