// SPDX-License-Identifier: GPL-2.0
// An echo server and its client in one process. Usage: node echo.mjs PORT
import assert from 'node:assert';
import dgram from 'node:dgram';
import { once } from 'node:events';

const port = Number(process.argv[2]);
const server = dgram.createSocket('udp4');
const client = dgram.createSocket('udp4');

server.on('message', (message, source) => server.send(message, source.port, source.address));
await once(server.bind(port), 'listening');
client.send(Buffer.alloc(60000, 7), port, '127.0.0.1');
assert.deepEqual((await once(client, 'message'))[0], Buffer.alloc(60000, 7));
const error = await new Promise(resolve => client.send(Buffer.alloc(100000), port, resolve));
assert.equal(error?.code, 'EMSGSIZE');
server.close();
client.close();
