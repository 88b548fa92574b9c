"""Live feeds: answering records as they arrive, with checkpoints that survive a kill."""

from online_tk.io.feeds.answers import Answer as Answer
from online_tk.io.feeds.feed import Feed as Feed
from online_tk.io.feeds.run import Run as Run
