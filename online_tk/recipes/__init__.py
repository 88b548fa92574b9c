"""From what a command was asked for to a model that is built or resumed, fed and trained."""
