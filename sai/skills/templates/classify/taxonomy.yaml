# Samples: replace them with your own, and the cases in the three .jsonl files with them.
# Models read the descriptions. A keyword settles an item at once, so use only sure ones, or none.
version: 1
buckets:
  - bucket: billing
    description: Invoices, charges, refunds and ways to pay.
    keywords: [invoice, refund]
  - bucket: support
    description: Something does not work, or someone cannot get in.
    keywords: [password, error message]
  - bucket: sales
    description: Questions from people who might buy.
    keywords: [quote, price list]
