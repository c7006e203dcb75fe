"""The work behind the commands: from a labelled table to scores and a model."""
