package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest/kafka"
)

func TestSASL(t *testing.T) {
	const password = "dummy-secret"
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			f := newFixture(t, 1, kfake.EnableSASL(), kfake.Superuser(mechanism, "reader", password), kfake.Superuser("PLAIN", "writer", "dummy"))
			writer := kgo.SASL(plain.Auth{User: "writer", Pass: "dummy"}.AsMechanism())
			f.producer = f.client(writer)
			f.send(ids(0, 1, 1)...)
			f.run.Follow = true // Which must not wait for these to pass.
			f.refused(nil, "SASL")
			f.source.SASL, f.source.User, f.source.Password = mechanism, "reader", password+"?"
			message := f.refused(nil, "Kafka at 127.0.0.1", "password")
			f.run.Follow = false
			f.source.Password = password
			f.ingest()
			history, _ := f.query("DESCRIBE HISTORY t")
			if all := message + f.log.String() + history; strings.Contains(all, password) || !strings.Contains(history, "orders/0 offsets 0-0") {
				t.Errorf("the password is in, or the offsets are not in: %s", all)
			}

			f.send(ids(0, 2, 2)...)
			f.source.SASL = ""
			f.source.Client = []kgo.Opt{writer}
			f.ingest()
			f.wantIDs("1 2")
		})
	}
}

func TestTLS(t *testing.T) {
	// It has a certificate for 127.0.0.1.
	web := httptest.NewTLSServer(http.NotFoundHandler())
	web.Close()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	certificates := web.TLS.Certificates
	f := newFixture(t, 1, kfake.TLS(&tls.Config{Certificates: certificates, ClientAuth: tls.RequireAnyClientCert}))
	config := &tls.Config{RootCAs: roots, Certificates: certificates}
	f.producer = f.client(kgo.DialTLSConfig(config))
	f.send(ids(0, 1, 1)...)

	f.refused(nil, "TLS")
	f.source.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	f.refused(nil, "unknown authority")
	f.source.TLS = config
	f.ingest()
	f.wantIDs("1")
}

func TestWrongAddressOrTopicFailsThoughTheRunFollows(t *testing.T) {
	f := newFixture(t, 1, kfake.AllowAutoTopicCreation())
	f.run.Follow = true
	f.source.Topic = "order"
	f.refused(deltaerr.ErrNotFound, "has no topic order")
	f.source.Topic = "a b"
	f.refused(deltaerr.InvalidArgument, "the name of a topic")
	f.source.Topic = topic
	f.cluster.Close()
	f.refused(nil, f.source.Brokers[0], "connection refused")
}

func TestNoMetricsAreSent(t *testing.T) {
	f := newFixture(t, 1)
	asked := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.GetTelemetrySubscriptions}, Observe: true, TopLevel: true, Count: -1})
	stop := f.follow()
	f.send(ids(0, 1, 1)...)
	f.awaitIDs("1")
	stop()
	if asked.Hits() > 0 {
		t.Error("the client offered its metrics")
	}
}

func TestAdviceNamesOptionsThatExist(t *testing.T) {
	for _, option := range deltaerr.Options() {
		name, isOurs := strings.CutPrefix(option.String(), "kafka.Options.")
		if _, exists := reflect.TypeFor[kafka.Options]().FieldByName(name); isOurs && !exists {
			t.Errorf("there is no %s", option)
		}
	}
}
