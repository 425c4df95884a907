// A network namespace that has only loopback. Hermes looks some hosts up whatever its settings say, so it runs in here.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

/** Runs inside. It opens a port when asked, and hands the listening socket out. It ends when this process does. */
const KEEPER = `
require('node:child_process').execFileSync('ip', ['link', 'set', 'lo', 'up']);
process.on('message', (port) => {
  const server = require('node:net').createServer();
  server.listen(port, '127.0.0.1', () => process.send('listening', server, () => server.close()));
});
process.send('ready');`;

export type Namespace = Awaited<ReturnType<typeof startNamespace>>;

export async function startNamespace() {
  const keeper = spawn('unshare', ['--map-root-user', '--net', process.execPath, '-e', KEEPER], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
  });
  const died = once(keeper, 'exit').then(() => {
    throw new Error('The Hermes tests need `unshare --map-root-user --net` and `ip`, from util-linux and iproute2.');
  });
  const nextMessage = () => Promise.race([once(keeper, 'message'), died]);
  await nextMessage();
  const servers: Server[] = [];
  const sockets = new Set<Socket>();

  return {
    /** The command and arguments that run a program inside. It keeps its process id. */
    enter: (command: string, args: string[]): [string, string[]] => [
      'nsenter',
      [`--target=${keeper.pid}`, '--user', '--net', '--preserve-credentials', command, ...args],
    ],
    /** Makes the test's own loopback servers answer at the same URLs inside. */
    async admit(...urls: string[]) {
      for (const port of urls.map((url) => Number(new URL(url).port))) {
        keeper.send(port);
        const [, server] = await nextMessage();
        servers.push(server);
        server.on('connection', (inside: Socket) => {
          sockets.add(inside);
          pipeline(inside, connect(port, '127.0.0.1'), inside, () => sockets.delete(inside));
        });
      }
    },
    close() {
      for (const server of servers) server.close();
      for (const socket of sockets) socket.destroy();
      keeper.kill();
    },
  };
}
