"""The screens that the participant and the assistant see."""
