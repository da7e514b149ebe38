"""Bags written by other libraries than the product's writer."""

from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from support import messages

ROS1 = get_typestore(Stores.ROS1_NOETIC)
START_NS = 1_700_000_000 * 10**9


def drive(frames=5, first=0):
    """(topic, received_ns, message) for a camera, a LiDAR and a text topic, at 10 Hz."""
    entries = []
    for index in range(first, first + frames):
        stamp = START_NS + index * 10**8
        picture = messages.image(messages.scene_pixels(seed=index), "rgb8", stamp_ns=stamp)
        sweep = messages.cloud(messages.scene_points(seed=index), stamp_ns=stamp)
        text = messages.ROS2.types["std_msgs/msg/String"](f"frame {index}")
        entries += [("/cam", stamp + 1, picture), ("/top", stamp + 2, sweep)]
        entries += [("/chatter", stamp + 3, text)]
    return entries


def write_ros2(path, entries, storage="MCAP", compression="NONE", version=9):
    writer = rosbag2.Writer(path, version=version, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {
            topic: writer.add_connection(topic, msgtype, typestore=messages.ROS2)
            for topic, msgtype in _types(entries).items()
        }
        for topic, received_ns, message in entries:
            writer.write(connections[topic], received_ns, messages.cdr(message))
    return path


def write_ros1(path, entries, compression=None, latched=()):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 30_000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connections = {
            topic: writer.add_connection(
                topic, msgtype, typestore=ROS1, latching=int(topic in latched)
            )
            for topic, msgtype in _types(entries).items()
        }
        for topic, received_ns, message in entries:
            writer.write(connections[topic], received_ns, _ros1_bytes(message))
    return path


def write_mcap(path, entries, profile="ros2", compression="NONE", **options):
    """A bare file."""
    is_ros1 = profile == "ros1"
    with path.open("wb") as file:
        writer = McapWriter(file, compression=CompressionType[compression], **options)
        writer.start(profile)
        channels = {}
        for topic, msgtype in _types(entries).items():
            types, version = (ROS1, 1) if is_ros1 else (messages.ROS2, 2)
            definition, _ = types.generate_msgdef(msgtype, ros_version=version)
            name = msgtype.replace("/msg/", "/") if is_ros1 else msgtype
            schema = writer.register_schema(name, f"{profile}msg", definition.encode())
            channels[topic] = writer.register_channel(topic, "ros1" if is_ros1 else "cdr", schema)
        for topic, received_ns, message in entries:
            data = _ros1_bytes(message) if is_ros1 else messages.cdr(message)
            writer.add_message(channels[topic], received_ns, data, received_ns)
        writer.finish()
    return path


def _types(entries):
    return {topic: message.__msgtype__ for topic, _, message in entries}


def _ros1_bytes(message):
    return bytes(messages.ROS2.cdr_to_ros1(messages.cdr(message), message.__msgtype__))
