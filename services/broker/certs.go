package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
)

const (
	caYears     = 20
	serverYears = 5
)

// certificate is one with its key, both in PEM.
type certificate struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

func newCA() (certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "muster CA"}, NotAfter: time.Now().AddDate(caYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

func checkAddress(address string) error {
	if _, err := events.ParseHostname(address); err != nil && net.ParseIP(address) == nil {
		return fmt.Errorf("address: %w", err)
	}
	return nil
}

// forServer also names loopback, for probes and tools on the server itself.
func (ca certificate) forServer(name string, addresses []string) (certificate, error) {
	signer, err := tls.X509KeyPair([]byte(ca.Cert), []byte(ca.Key))
	if err != nil {
		return certificate{}, fmt.Errorf("read the CA: %w", err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().AddDate(serverYears, 0, 0), KeyUsage: x509.KeyUsageDigitalSignature,
		// On a route, each server is the other's client.
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, address := range slices.Concat([]string{name, "localhost", loopback, "::1"}, addresses) {
		if err := checkAddress(address); err != nil {
			return certificate{}, err
		}
		if ip := net.ParseIP(address); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, address)
		}
	}
	return issue(template, &signer)
}

// issue signs a certificate with its own key if there is no signer.
func issue(template *x509.Certificate, signer *tls.Certificate) (certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	// Another machine's clock may be behind.
	template.NotBefore = time.Now().Add(-24 * time.Hour)
	cert, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return certificate{}, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	return certificate{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})),
	}, err
}
