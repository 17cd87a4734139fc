database:
  {{ pillar.shop.kind }}.running: []
