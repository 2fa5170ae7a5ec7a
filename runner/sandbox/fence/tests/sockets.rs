//! The addresses outside are those kept for documentation, and only the mock answers them.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr as UnixAddress, UnixListener};

use super::*;

const CONNECT: &str = "
from socket import *
def connect(family, address):
    print('no' if socket(family).connect_ex(address) else 'yes')
";

#[tokio::test]
async fn names_and_connections_go_to_the_outside() {
    let project = Project::new();
    let covers = vec![("/etc/resolv.conf".into(), Some(b"nameserver 192.0.2.53\n".into()))];
    let inside = project.fence(Settings { covers, ..Settings::default() });
    assert_eq!(inside.sh("curl -sS http://shop.test:8080/").await, "192.0.2.7:8080");
    let script = "import socket; print(socket.create_connection(('2001:db8::1', 25)).getpeername()[:2])";
    assert_eq!(inside.python(script).await, "('2001:db8::1', 25)");
}

#[tokio::test]
async fn other_traffic_is_only_recorded() {
    let project = Project::new();
    let inside = project.fence(Settings::default());
    let script = "
from socket import *
udp = socket(AF_INET, SOCK_DGRAM)
udp.sendto(b'one', ('192.0.2.9', 514))
udp.sendmsg([b'two'], [], 0, ('192.0.2.9', 514))
try: socket(AF_INET, SOCK_RAW, 1)
except OSError: print('no')";
    assert_eq!(inside.python(script).await, "no");
    for content in [b"one", b"two"] {
        let event = Event::Datagram { destination: "192.0.2.9:514".parse().unwrap(), content: content.into() };
        // The program may end before its datagram has been read.
        let arrival = async {
            while !inside.events().contains(&event) {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(10), arrival).await.unwrap();
    }
    assert!(inside.refused(Refusal::SocketKind { family: libc::AF_INET, kind: libc::SOCK_RAW, protocol: 1 }));
}

#[tokio::test]
async fn a_loopback_port_is_reached_only_if_it_is_named() {
    let project = Project::new();
    let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let [named, other] = [0, 1].map(|index| listeners[index].local_addr().unwrap());
    let inside = project.fence(Settings { reachable: vec![named], ..Settings::default() });
    for (port, expected) in [(named.port(), "yes\nyes\nyes"), (other.port(), "no\nno\nno")] {
        let hosts = "(AF_INET, '127.0.0.1'), (AF_INET, '0.0.0.0'), (AF_INET6, '::ffff:127.0.0.1')";
        let script = format!("{CONNECT}for family, host in {hosts}: connect(family, (host, {port}))");
        assert_eq!(inside.python(&script).await, expected);
    }
    assert!(inside.refused(Refusal::Loopback(other)));
}

#[tokio::test]
async fn unix_sockets_are_reached_only_if_they_are_inside() {
    let project = Project::new();
    let name = project.path("abstract").display().to_string();
    let _by_path = UnixListener::bind(project.path("host.sock")).unwrap();
    let _by_name = UnixListener::bind_addr(&UnixAddress::from_abstract_name(&name).unwrap()).unwrap();
    let inside = project.fence(Settings::default());
    let script = format!(
        "{CONNECT}
for address in 'host.sock', '\\0{name}': connect(AF_UNIX, address)
for address in 'own.sock', '\\0{name}':
    server = socket(AF_UNIX); server.bind(address); server.listen(); connect(AF_UNIX, address)
    assert server.getsockname() in (address, address.encode())"
    );
    assert_eq!(inside.python(&script).await, "no\nno\nyes\nyes");
    assert!(inside.refused(Refusal::UnixSocket("host.sock".into())));
    assert!(inside.refused(Refusal::UnixSocket(format!("@{name}").into())));
}

#[tokio::test]
async fn each_fence_has_its_own_server_on_one_port() {
    let project = Project::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let mut running = Vec::new();
    for (host, family) in [("0.0.0.0", "AF_INET"), ("::", "AF_INET6")] {
        let inside = project.fence(Settings::default());
        let script = format!(
            "from socket import *
server = create_server(('{host}', {port}), family={family})
print(*server.getsockname()[:2], flush=True)
while True: server.accept()[0].send(b'{host}')"
        );
        let (child, line) = inside.start("python3", &script).await;
        assert_eq!(line, format!("{host} {port}"));
        running.push((inside, host, child));
    }
    for (inside, host, _) in &running {
        let client = format!("import socket; print(socket.create_connection(('localhost', {port})).recv(9).decode())");
        assert_eq!(inside.python(&client).await, *host);
        let (mut stream, mut text) =
            (TcpStream::connect(inside.fence.server_address(port).unwrap()).await, String::new());
        stream.as_mut().unwrap().read_to_string(&mut text).await.unwrap();
        assert_eq!(text, *host);
    }
}
