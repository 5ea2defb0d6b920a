// SPDX-License-Identifier: GPL-2.0

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;

/**
 * An ordinary UDP program, which never retransmits. "Channels PORT" is an echo server, and
 * "Channels PORT HOST" is its client.
 */
public final class Channels {
	private static final int BURST_COUNT = 40;
	private static final int DATAGRAM_BYTES = 500;
	private static final int TOS = 0x20;

	private static void check(boolean condition) {
		if (!condition)
			throw new AssertionError();
	}

	private static void runEchoServer(int port) throws IOException {
		DatagramChannel channel = DatagramChannel.open().bind(new InetSocketAddress(port));

		System.out.println("bound");
		for (;;) {
			ByteBuffer buffer = ByteBuffer.allocate(DATAGRAM_BYTES);
			SocketAddress from = channel.receive(buffer);

			channel.send(buffer.flip(), from);
		}
	}

	private static void sendBurst(DatagramChannel channel, SocketAddress to) throws IOException {
		for (int sequence = 0; sequence < BURST_COUNT; sequence++)
			check(channel.send(ByteBuffer.allocate(DATAGRAM_BYTES).putInt(0, sequence), to) == DATAGRAM_BYTES);
	}

	private static void runSelectorClient(SocketAddress server) throws IOException {
		DatagramChannel channel = DatagramChannel.open();
		Selector selector = Selector.open();

		channel.configureBlocking(false).register(selector, SelectionKey.OP_READ);
		selector.selectNow();
		sendBurst(channel, server);
		for (int sequence = 0; sequence < BURST_COUNT; sequence++) {
			ByteBuffer buffer = ByteBuffer.allocate(DATAGRAM_BYTES);

			selector.selectedKeys().clear();
			check(selector.select() == 1);
			check(server.equals(channel.receive(buffer)) && buffer.getInt(0) == sequence);
		}
	}

	private static void runConnectedClient(SocketAddress server) throws IOException {
		DatagramChannel channel = DatagramChannel.open().connect(server);

		channel.setOption(StandardSocketOptions.IP_TOS, TOS);
		check(channel.getOption(StandardSocketOptions.IP_TOS) == TOS);
		sendBurst(channel, server);
		for (int sequence = 0; sequence < BURST_COUNT; sequence++) {
			ByteBuffer buffer = ByteBuffer.allocate(DATAGRAM_BYTES);

			check(channel.read(buffer) == DATAGRAM_BYTES && buffer.getInt(0) == sequence);
		}
		channel.disconnect().close();
	}

	public static void main(String[] arguments) throws IOException {
		int port = Integer.parseInt(arguments[0]);

		if (arguments.length == 1)
			runEchoServer(port);
		runSelectorClient(new InetSocketAddress(arguments[1], port));
		runConnectedClient(new InetSocketAddress(arguments[1], port));
	}
}
