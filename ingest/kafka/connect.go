package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/avrorows"
)

// dialTimeout is short, so that a wrong address is soon reported.
const dialTimeout = 5 * time.Second

// connect returns a client, which has not yet asked anything.
func (o *Options) connect() (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(o.Brokers...),
		kgo.ClientID("deltastore"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout),
		// The consumer decides itself when to ask again, and wants a fresh answer then.
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RequestRetries(len(o.Brokers)),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	}
	if o.TLS != nil {
		options = append(options, kgo.DialTLSConfig(o.TLS))
	}
	if o.SASL != "" {
		mechanism, err := o.mechanism()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	client, err := kgo.NewClient(append(options, o.Client...)...)
	if err != nil {
		return nil, deltaerr.InvalidArgument.Errorf("Kafka's client: %w", err)
	}
	return client, nil
}

func (o *Options) mechanism() (sasl.Mechanism, error) {
	if o.User == "" || o.Password == "" {
		return nil, deltaerr.InvalidArgument.Errorf("SASL needs a user and a password")
	}
	switch strings.ToLower(o.SASL) {
	case "plain":
		return plain.Auth{User: o.User, Pass: o.Password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: o.User, Pass: o.Password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: o.User, Pass: o.Password}.AsSha512Mechanism(), nil
	}
	return nil, deltaerr.UnsupportedFeature.Errorf("the SASL mechanism %q is not supported; choose plain, scram-sha-256 or scram-sha-512", o.SASL)
}

// mayPass reports whether an error is one that a restart or an election causes.
func mayPass(err error) bool {
	if errors.Is(err, avrorows.ErrUnavailable) {
		return true
	}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		// The next look at the topic tells whether it is gone, or why an offset is out of range.
		return refusal.Retriable || refusal == kerr.OffsetOutOfRange || refusal == kerr.InconsistentTopicID
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	_, isNetwork := errors.AsType[net.Error](err)
	return isNetwork || kgo.IsRetryableBrokerErr(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// marked is like explain, and marks an error that may pass.
func (o *Options) marked(err error) error {
	if mayPass(err) {
		return ingest.Passing(o.explain(err))
	}
	return o.explain(err)
}

// explain says which brokers and topic an error is of.
func (o *Options) explain(err error) error {
	if _, isOurs := errors.AsType[*deltaerr.Error](err); isOurs {
		return err
	}
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return deltaerr.InvalidArgument.Errorf("%s refused the user %q or its password", o.server(), o.User)
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return deltaerr.InvalidArgument.Errorf("%s does not let this user read the topic %s; grant it Read on the topic", o.server(), o.Topic)
	}
	return fmt.Errorf("reading the topic %s from %s: %w", o.Topic, o.server(), err)
}

// explainFirst is like explain for the first request. Some brokers refuse a login by hanging up.
func (o *Options) explainFirst(err error) error {
	if _, isExplained := errors.AsType[*kgo.ErrFirstReadEOF](err); o.SASL != "" && errors.Is(err, io.EOF) && !isExplained {
		return fmt.Errorf("%s hung up on the user %q; check the password and the SASL mechanism", o.server(), o.User)
	}
	return o.explain(err)
}

func (o *Options) server() string { return "Kafka at " + strings.Join(o.Brokers, ",") }
