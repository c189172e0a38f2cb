package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const kafkaPassword = "dummy-secret"

// startKafka returns the address of a broker that wants a password and a client certificate,
// and has one record. It writes cert.pem and key.pem, which serve both sides.
func startKafka(t *testing.T, dir string) string {
	web := httptest.NewTLSServer(http.NotFoundHandler())
	web.Close()
	certificates := web.TLS.Certificates
	key, err := x509.MarshalPKCS8PrivateKey(certificates[0].PrivateKey)
	must(err)
	must(os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	must(os.WriteFile(filepath.Join(dir, "cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ana", kafkaPassword),
		kfake.TLS(&tls.Config{Certificates: certificates, ClientAuth: tls.RequireAnyClientCert}))
	t.Cleanup(cluster.Close)

	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.SASL(scram.Auth{User: "ana", Pass: kafkaPassword}.AsSha512Mechanism()),
		kgo.DialTLSConfig(&tls.Config{RootCAs: roots, Certificates: certificates}))
	must(err)
	defer producer.Close()
	must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: []byte("k"), Value: []byte(`{"Unit Price": 5}`)}).FirstErr())
	return cluster.ListenAddrs()[0]
}

func TestKafkaFlags(t *testing.T) {
	dir := t.TempDir()
	broker := startKafka(t, dir)
	const login = " --sasl scram-sha-512 --tls-ca cert.pem --tls-cert cert.pem --tls-key key.pem"
	for _, step := range []struct{ args, want string }{
		{"ingest t kafka://ana:" + kafkaPassword + "@BROKER/orders", "DELTACTL_KAFKA_PASSWORD"},
		{"ingest t kafka://BROKER", "/TOPIC"},
		{"ingest t kafka://BROKER/orders --start soon", "earliest, latest"},
		{"ingest t kafka://BROKER/orders --delimiter ;", "does not apply"},
		{"ingest t kafka://BROKER/orders --sasl gssapi", "not supported"},
		{"ingest t kafka://BROKER/orders --tls-ca key.pem", "no certificate"},
		{"ingest t kafka://BROKER/orders --tls --follow", "certificate"},
		{"ingest t kafka://BROKER/order --follow" + login, "has no topic order"},
		{"ingest t kafka://BROKER/orders --start 2200-01-01 --format csv" + login, ""},
		{"ingest t kafka://BROKER,BROKER/orders --key-column k --partition-column p --offset-column o --clean-names --schema unit_price:double --format csv" + login, "default.t,0,1,"},
		{"scan t --format csv", "k,p,o,unit_price\nk,0,0,5.0\n"},
		{"history t --format jsonl", "orders/0 offsets 0-0"},
	} {
		cmd := exec.CommandContext(t.Context(), "deltactl", strings.Fields(strings.ReplaceAll(step.args, "BROKER", broker))...)
		cmd.Env = []string{kafkaUserVariable + "=ana", kafkaPasswordVariable + "=" + kafkaPassword}
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		if got := string(output); !strings.Contains(got, step.want) || strings.Contains(got, kafkaPassword) || step.want == "" && err != nil {
			t.Errorf("%s: got %q, want %q", step.args, got, step.want)
		}
	}
}
