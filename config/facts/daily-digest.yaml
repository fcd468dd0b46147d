# To change the digest, copy this file to the same place in your overlay.
version: 1
calendars: [primary]
list_subjects: [] # buckets whose newest subjects are posted too, such as [customers]
