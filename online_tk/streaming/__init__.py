"""Live feeds: answering records as they arrive, with checkpoints that survive a kill."""

from online_tk.streaming.answers import Answer as Answer
from online_tk.streaming.answers import Observer as Observer
from online_tk.streaming.doubt import Doubt as Doubt
from online_tk.streaming.doubt import Verdict as Verdict
from online_tk.streaming.feeds.feed import Feed as Feed
from online_tk.streaming.run import Run as Run
