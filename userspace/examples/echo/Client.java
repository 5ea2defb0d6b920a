// SPDX-License-Identifier: MIT

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.charset.StandardCharsets;

/**
 * Sends each word, and prints its echo. Java cannot select a socket family, so this is a UDP
 * program, whose socket the preload library converts:
 *
 * <pre>rdgram run --udp PORT java Client.java HOST PORT WORD...</pre>
 */
public final class Client {
	private static final int MAX_DATAGRAM = 1 << 16;

	public static void main(String[] arguments) throws IOException {
		if (arguments.length < 3) {
			System.err.println("usage: Client HOST PORT WORD...");
			System.exit(2);
		}
		int port = Integer.parseInt(arguments[1]);
		ByteBuffer reply = ByteBuffer.allocateDirect(MAX_DATAGRAM);

		try (DatagramChannel channel = DatagramChannel.open()) {
			// On a connected socket, a receive returns the error of a failed send.
			channel.connect(new InetSocketAddress(arguments[0], port));
			for (int i = 2; i < arguments.length; i++) {
				channel.write(StandardCharsets.UTF_8.encode(arguments[i]));
				channel.read(reply.clear());
				System.out.println(StandardCharsets.UTF_8.decode(reply.flip()));
			}
		}
	}
}
