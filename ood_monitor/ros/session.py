"""One node's life, from joining the graph to leaving it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ood_monitor.errors import ConfigError

NodeT = TypeVar("NodeT", bound=Node)


@contextmanager
def session(
    create: Callable[[], NodeT], arguments: Sequence[str] = ()
) -> Iterator[tuple[NodeT, Executor]]:
    """Signals are left to `Stop`, so that a node can still publish while it says goodbye."""
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise ConfigError(f"ROS cannot start: {error}") from None
    with ExitStack() as cleanup:
        cleanup.callback(rclpy.shutdown)
        node = create()
        cleanup.callback(node.destroy_node)
        executor = SingleThreadedExecutor()
        cleanup.callback(executor.shutdown)
        executor.add_node(node)
        yield node, executor
