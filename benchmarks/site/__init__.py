"""Studies of a filter as a site uses it: default settings, judged by the action, with few reports."""
