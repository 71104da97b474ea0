package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// ReadCertificate reads what the server shows to its clients and to other nodes.
func (s *Settings) ReadCertificate() (tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(s.TLSCertFile, s.TLSKeyFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("tls-cert-file and tls-key-file: %w", err)
	}
	return certificate, nil
}

// ReadAuthorities reads tls-ca-cert-file.
func (s *Settings) ReadAuthorities() (*x509.CertPool, error) {
	pool, err := ReadCertPool(s.TLSCACertFile)
	if err != nil {
		return nil, fmt.Errorf("tls-ca-cert-file: %w", err)
	}
	return pool, nil
}

// ReadCertPool reads a file of PEM certificates.
func ReadCertPool(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("no PEM certificate in %s", path)
	}
	return pool, nil
}
