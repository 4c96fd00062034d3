//! smoltcp on its own loopback, with a listener and a name server in the same stack.

use std::collections::VecDeque;

use pollka::board::Tcp;
use pollka::core::Network;
use pollka::{Error, ErrorKind, LinkError};
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet};
use smoltcp::phy::{Loopback, Medium};
use smoltcp::socket::{dns, tcp, udp};
use smoltcp::time::Instant;
use smoltcp::wire::{HardwareAddress, IpAddress, IpCidr};

const OWN: IpAddress = IpAddress::v4(127, 0, 0, 1);

struct Stack {
    device: Loopback,
    interface: Interface,
    sockets: SocketSet<'static>,
    tcp: Tcp,
    listener: SocketHandle,
    names: SocketHandle,
    elapsed_ms: i64,
}

impl Stack {
    fn new() -> Self {
        let (mut device, mut sockets) = (Loopback::new(Medium::Ip), SocketSet::new(Vec::new()));
        let mut interface = Interface::new(Config::new(HardwareAddress::Ip), &mut device, Instant::ZERO);
        interface.update_ip_addrs(|addresses| addresses.push(IpCidr::new(OWN, 8)).unwrap());
        let stream = || tcp::SocketBuffer::new(vec![0; 256]);
        let packets = || udp::PacketBuffer::new(vec![udp::PacketMetadata::EMPTY; 4], vec![0; 1024]);
        let [own, listener] = [(); 2].map(|()| sockets.add(tcp::Socket::new(stream(), stream())));
        let names = sockets.add(udp::Socket::new(packets(), packets()));
        sockets.get_mut::<udp::Socket>(names).bind(53).unwrap();
        // One place, so a query that is never freed fails the next.
        let resolver = sockets.add(dns::Socket::new(&[OWN], &mut Box::leak(Box::new([None]))[..]));
        let tcp = Tcp::new([own], 0).dns(resolver).host("listed", OWN);
        Self { device, interface, sockets, tcp, listener, names, elapsed_ms: 0 }
    }

    fn network(&mut self) -> impl Network {
        self.tcp.on(&mut self.interface, &mut self.sockets)
    }

    /// The listener echoes and hangs up, and the name server knows only `broker`.
    fn serve(&mut self) {
        self.elapsed_ms += 10;
        self.interface.poll(Instant::from_millis(self.elapsed_ms), &mut self.device, &mut self.sockets);
        let listener = self.sockets.get_mut::<tcp::Socket>(self.listener);
        if let Ok(bytes @ [_, ..]) = listener.recv(|bytes| (bytes.len(), bytes.to_vec())).as_deref() {
            listener.send_slice(bytes).unwrap();
            listener.close();
        }
        _ = listener.listen(9092);
        let names = self.sockets.get_mut::<udp::Socket>(self.names);
        if let Ok((mut message, asker)) = names.recv().map(|(query, asker)| (query.to_vec(), asker.endpoint))
        {
            let is_known = message[12..].starts_with(b"\x06broker\0");
            message[2..8].copy_from_slice(&[
                0x81,
                if is_known { 0x80 } else { 0x83 },
                0,
                1,
                0,
                is_known.into(),
            ]);
            message.extend(if is_known {
                &[0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, 127, 0, 0, 1][..]
            } else {
                &[]
            });
            names.send_slice(&message, asker).unwrap();
        }
    }

    /// What came back, and the error that ended the connection.
    fn ping(&mut self, address: &str) -> (Vec<u8>, ErrorKind) {
        (0..20).for_each(|_| self.serve());
        let (mut unsent, mut echo) = (VecDeque::from(*b"ping"), Vec::new());
        let mut talk = || -> Result<(), Error> {
            self.network().connect(7, &address.parse().unwrap())?;
            for _ in 0..1000 {
                self.serve();
                let (mut network, mut piece) = (self.network(), [0; 3]);
                let len = network.read(7, &mut piece)?;
                echo.extend(&piece[..len]);
                if !unsent.is_empty() && network.is_writable(7) {
                    let len = network.write(7, unsent.make_contiguous())?;
                    unsent.drain(..len);
                }
            }
            Ok(())
        };
        let error = talk().unwrap_err();
        self.network().close(7);
        (echo, error.kind())
    }
}

#[test]
fn one_socket_reaches_addresses_and_names_in_turn_and_names_each_failure() {
    let mut stack = Stack::new();
    let (echoed, failed) =
        ((b"ping".to_vec(), ErrorKind::Link(LinkError::Closed)), |why| (vec![], ErrorKind::Link(why)));
    assert_eq!(stack.ping("127.0.0.1:9092"), echoed);
    assert_eq!(stack.ping("127.0.0.1:9093"), failed(LinkError::Refused));
    assert_eq!(stack.ping("unknown:9092"), failed(LinkError::Lookup));
    assert_eq!(stack.ping("LISTED:9092"), echoed);
    stack.network().connect(3, &"broker:9092".parse().unwrap()).unwrap();
    let refusal = stack.network().connect(4, &"broker:9092".parse().unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("every TCP socket is in use"));
    stack.network().close(3);
    assert_eq!(stack.ping("broker:9092"), echoed);
}
