# The keys are the flags of muster agent. The name defaults to the hostname, and must be the one in the credentials.
data: /var/lib/muster-agent
server: tls://localhost
creds: /etc/muster/agent.creds
ca: /etc/muster/ca.pem
# server: tls://muster1.example.com,tls://muster2.example.com,tls://muster3.example.com
# label: [rack=r1, power=a]
