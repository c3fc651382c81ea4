from vadkit.video.live.messages import Connect, Delivery
from vadkit.video.live.worker import Connection


def live_pieces(request):
    """Cut one connection's frames as a live source's process does."""
    messages = []
    Connection(Connect(request, is_watch=False), messages.append).deliver()
    return [message.piece for message in messages if isinstance(message, Delivery)]
