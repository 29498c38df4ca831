# A shop's catalogue: products.* and outfits.* beside its photos. docs/catalogue.md explains the roles.
# Where your columns have other names, give them here, such as {product_id: sku, category: family}.
raw: data/shop
dataset: data/catalogue
column: {}
# Without a `split` column, each look goes to one split. To test on new products instead:
# split_by: product
strategy: k*
k: 7
more_negatives:
  - {same: any}
