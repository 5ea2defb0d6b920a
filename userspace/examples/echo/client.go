// SPDX-License-Identifier: MIT

//go:build ignore

// go run client.go HOST PORT WORD...: sends each word, and prints its echo.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const maxDatagram = 16 << 20

func toSockaddr(addr *net.UDPAddr) syscall.Sockaddr {
	if ip := addr.IP.To4(); ip != nil {
		return &syscall.SockaddrInet4{Port: addr.Port, Addr: *(*[4]byte)(ip)}
	}
	name := &syscall.SockaddrInet6{Port: addr.Port}
	copy(name.Addr[:], addr.IP)
	if netInterface, err := net.InterfaceByName(addr.Zone); err == nil {
		name.ZoneId = uint32(netInterface.Index)
	}
	return name
}

// connectTo connects an rdgram socket to server. The result is a *net.UDPConn, since net.FileConn
// chooses the type from the socket's type and the family of its local address.
func connectTo(server *net.UDPAddr) (net.Conn, error) {
	text, err := os.ReadFile("/sys/module/rdgram/parameters/family")
	if err != nil {
		return nil, fmt.Errorf("the rdgram module is not loaded: %w", err)
	}
	family, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return nil, err
	}
	fd, err := syscall.Socket(family, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "rdgram")
	defer file.Close()
	// On a connected socket, a receive returns the error of a failed send.
	if err := syscall.Connect(fd, toSockaddr(server)); err != nil {
		return nil, err
	}
	return net.FileConn(file)
}

func checkCall[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: client HOST PORT WORD...")
	}
	server := checkCall(net.ResolveUDPAddr("udp", net.JoinHostPort(os.Args[1], os.Args[2])))
	conn := checkCall(connectTo(server))
	reply := make([]byte, maxDatagram)
	for _, word := range os.Args[3:] {
		checkCall(conn.Write([]byte(word)))
		fmt.Printf("%s\n", reply[:checkCall(conn.Read(reply))])
	}
}
