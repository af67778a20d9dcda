"""A plain sequential decode to compare with: no table, no seeking, and FFmpeg's own filter for colour."""

import av
import numpy as np
import torch


def shown_frames(path):
    """uint8 (N, 3, H, W)."""
    pictures = []
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        graph = av.filter.Graph()
        graph.threads = stream.codec_context.thread_count = 1
        siting = ":in_chroma_loc=left" if stream.codec_context.name == "h264" else ""  # the filter forgets it
        nodes = graph.add_buffer(template=stream), graph.add("scale", f"flags=bilinear{siting}")
        graph.link_nodes(*nodes, graph.add("format", "rgb24"), graph.add("buffersink")).configure()
        for frame in container.decode(stream):
            graph.push(frame)
            pictures.append(np.rot90(graph.pull().to_ndarray(), frame.rotation // 90))
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)


def remux(source, target, keep=lambda index: True, shift=0):
    """Copies packets without decoding, as cutting tools do, ``shift`` frames earlier."""
    with av.open(str(source)) as reading, av.open(str(target), "w") as writing:
        stream = writing.add_stream_from_template(reading.streams.video[0])
        for index, packet in enumerate(reading.demux(video=0)):
            if packet.size and keep(index):
                packet.pts -= shift * packet.duration
                packet.dts -= shift * packet.duration
                packet.stream = stream
                writing.mux(packet)
    return target


def damage_frame(path, index, whole=False):
    """Overwrites the second half of one packet, or all of it, leaving the container as it is."""
    with av.open(str(path)) as container:
        packet = bytes([packet for packet in container.demux(video=0) if packet.size][index])
    spared = 0 if whole else len(packet) // 2
    content = path.read_bytes()
    path.write_bytes(content.replace(packet, packet[:spared] + bytes(len(packet) - spared), 1))
    return path
