# What the reply drafter knows. To make it yours, copy this file to the same place in your overlay.
version: 1
owner: # the name that replies are signed with
style: Friendly and short.
people: [] # entries such as {address: buyer@example.com, about: Our oldest customer.}
knowledge: [] # what a reply may state, such as: The office is closed on Fridays.
always_human: [lawyer, lawsuit, legal action, password, bank details, wire transfer, resign, funeral]
send: false
